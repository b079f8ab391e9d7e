// Node looks for a package only in the folders above the file that imports it, so scripts elsewhere import through here.

/** Imports one of this folder's packages. */
export const importTool = (name) => import(name);
