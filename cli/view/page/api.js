// The control protocol, by way of `ibemu view`.

/**
 * Resolves to the daemon's reply. A refusal is thrown, with a message for the user.
 * @param {string} command
 * @param {object} [parameters]
 */
export async function call(command, parameters = {}) {
  const request = { method: "POST", body: JSON.stringify(parameters) };
  const response = await fetch(`api/${command}`, request).catch(() => {
    throw new Error("'ibemu view' has ended; start it again and open its new address");
  });
  if (!response.ok) throw new Error(await response.text());
  const reply = await response.json();
  if (!reply.ok) throw new Error(reply.error);
  return reply;
}
