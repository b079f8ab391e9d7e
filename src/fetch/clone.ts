const clones = new WeakMap<object, object[]>();

/**
 * Clones a request or a response, and keeps the clone for as long as the original: on Node 20, collecting a
 * clone cancels the original's body.
 */
export function cloneOf<Message extends { clone(): Message }>(message: Message): Message {
  const clone = message.clone();
  clones.set(message, [...(clones.get(message) ?? []), clone]);
  return clone;
}
