/** An unsigned JWT. */
export const jwt = (sub, claims) =>
  `e30.${Buffer.from(JSON.stringify({ iss: 'issuer', sub, ...claims })).toString('base64url')}.c2ln`;

export const claimsOf = (token) => JSON.parse(Buffer.from(token.split('.')[1], 'base64url'));

export const bearerOf = ({ headers }) => headers.authorization?.replace('Bearer ', '');
