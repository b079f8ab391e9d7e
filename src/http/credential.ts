import { readHeader, writeHeader } from './headers.js';
import type { Credential } from './layer.js';

/** Takes a credential out of the headers of a request to a server that must not see it. Any other stays. */
export function keepAtHome(credential: Credential, url: string, headers: object): void {
  if (credential.isOurs(readHeader(headers, 'authorization')) && !credential.isAllowedAt(url)) {
    writeHeader(headers, 'Authorization', undefined);
  }
}
