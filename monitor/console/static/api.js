// Requests to the daemon, and polling that reports when it is lost.

const POLL_PERIOD_MS = 2000;
const STATE_TIMEOUT_MS = 8000;

/** The daemon responded, and rejected the request. */
export class RequestError extends Error {}

/** Return the response of `api/<name>` to `parameters`. Throws `RequestError` with the daemon's message for a 4xx. */
export async function request(name, parameters, signal) {
  const response = await fetch(`api/${name}?${new URLSearchParams(parameters)}`, { signal });
  if (response.ok) return response;
  throw new (response.status < 500 ? RequestError : Error)((await response.text()).trim());
}

/** Pass the JSON of `api/<name>` to `render` every few seconds until `signal` aborts. Failures go to `onError`. */
export async function poll(name, parameters, { signal, render, onError }) {
  while (!signal.aborted) {
    let data;
    try {
      const response = await request(name, parameters, AbortSignal.any([signal, AbortSignal.timeout(STATE_TIMEOUT_MS)]));
      data = await response.json();
    } catch (error) {
      if (!signal.aborted) onError(error);
    }
    if (data && !signal.aborted) render(data);
    await new Promise((resolve) => setTimeout(resolve, POLL_PERIOD_MS));
  }
}
