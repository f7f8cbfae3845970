// Requests to `qey rp`, which may have stopped, hung or given its port to another program.

const PATIENCE = 4000;
const COMMAND = location.port === "8000" ? "qey rp" : `qey rp --port ${location.port || 80}`;

const GONE = `The site does not answer. Start it again with: ${COMMAND}`;
const HUNG = `The site is not answering. Wait, or stop it and start it again with: ${COMMAND}`;
const RESTARTED = "The site was restarted meanwhile, and has forgotten this and every account. Start again.";
const FOREIGN = `Another program answers on this port. Stop it, then start the site with: ${COMMAND}`;

// A site that is only slow may yet answer, so the page warns of it and goes on waiting.
// The reply has the `launch` of the site. A request that names one is for that launch alone.
export async function post(path, body, { signal, warn }, launch) {
  const timer = setTimeout(warn, PATIENCE, HUNG);
  const gone = () => Promise.reject(new Error(GONE));
  try {
    const response = await fetch(path, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(body),
      redirect: "manual",
      signal,
    }).catch(gone);
    if (!response.headers.has("Qey-Site")) throw new Error(FOREIGN);
    if (launch && launch !== response.headers.get("Qey-Site")) throw new Error(RESTARTED);
    const reply = await response.json().catch(gone);
    if (!response.ok) throw Object.assign(new Error(reply.error), { noAccount: reply.no_account });
    return { ...reply, launch: response.headers.get("Qey-Site") };
  } finally {
    clearTimeout(timer);
  }
}
