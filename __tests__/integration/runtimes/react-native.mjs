// Gives a page React Native's fetch, before anything else is loaded.
import { fetch, Headers, Request, Response } from 'whatwg-fetch';

Object.assign(globalThis, { fetch, Headers, Request, Response, ReadableStream: undefined });
