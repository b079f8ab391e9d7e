// A minifier can shorten a variable's name, but not a property's, since it can't know who else reads that. We do know, for the
// members of our own classes. The browser build gives those short names, which saves about half a kilobyte.
import { buildSync } from 'esbuild';
import ts from 'typescript';

/** The classes of these folders are never handed to the application, or to another library. */
const FOLDERS = /src\/(core|http|axios)\//;

/** An application may take these from the CJS build, and use them with the browser build. So the names that they use must stay. */
const ADD_ONS =
  'circuitBreaker, createBudget, failover, openTelemetry, rateLimit, refreshAuth, resumeDownloads, skipRetryWaits';

const isClassMember = (node) =>
  ts.isClassElement(node) || ts.isParameterPropertyDeclaration(node, node.parent);

/** The names that the source uses for nothing but the members of those classes. */
function classMemberNames() {
  const { config } = ts.readConfigFile('tsconfig.json', ts.sys.readFile);
  const { fileNames, options } = ts.parseJsonConfigFileContent(config, ts.sys, '.');
  const program = ts.createProgram(fileNames, options);
  const checker = program.getTypeChecker();
  const members = new Set();
  const publicMembers = new Set();
  const others = new Set();

  function noteUse(name, owner) {
    const declarations = checker
      .getApparentType(checker.getTypeAtLocation(owner).getNonNullableType())
      .getProperty(name)?.declarations;
    if (!declarations?.every(isClassMember)) others.add(name);
  }

  function visit(node) {
    const name = (node.propertyName ?? node.name)?.text;
    if (ts.isStringLiteral(node)) others.add(node.text);
    else if (ts.isPropertyAccessExpression(node)) noteUse(name, node.expression);
    else if (ts.isBindingElement(node) && ts.isObjectBindingPattern(node.parent)) noteUse(name, node.parent);
    else if (
      ts.isObjectLiteralExpression(node.parent) ||
      (ts.isTypeElement(node) && !ts.isClassLike(node.parent))
    )
      others.add(name);
    else if (name && isClassMember(node))
      (FOLDERS.test(node.getSourceFile().fileName) ? members : others).add(name);
    if (isClassMember(node) && !(ts.getCombinedModifierFlags(node) & ts.ModifierFlags.Private))
      publicMembers.add(name);
    ts.forEachChild(node, visit);
  }
  for (const file of fileNames) ts.forEachChild(program.getSourceFile(file), visit);
  return [...members]
    .filter((name) => !others.has(name))
    .map((name) => ({ name, isPrivate: !publicMembers.has(name) }));
}

/** Every property that the add-ons read or write, in the compiled source. */
function propertiesInAddOns() {
  const stdin = { contents: `export { ${ADD_ONS} } from './dist/esm/index.js'`, resolveDir: '.' };
  const settings = { bundle: true, minify: true, format: 'esm', packages: 'external', write: false };
  return new Set(buildSync({ stdin, ...settings }).outputFiles[0].text.match(/\w+/g));
}

/** The names that are safe to shorten. */
export function internalNames() {
  const shared = propertiesInAddOns();
  return classMemberNames()
    .filter(({ name, isPrivate }) => isPrivate || !shared.has(name))
    .map(({ name }) => name);
}
