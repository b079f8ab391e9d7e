// The part of a generated client that the recipe uses. The recipe's own test generates the real one.
export const client: { setConfig(config: { axios: import('axios').AxiosInstance }): unknown };
