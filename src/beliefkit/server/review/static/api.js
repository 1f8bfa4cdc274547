// HTTP API client. The token is stored in sessionStorage, and is sent only in the Authorization header.

const TOKEN_STORAGE_KEY = "beliefkit-token";
const JSON_TOKEN_PATTERN = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\]:,]|[^\s"{}[\]:,]+/g;
const TIMEOUT_MS = 30_000;
const DEPTH_CHANGES = { "{": 1, "[": 1, "}": -1, "]": -1 };
const VALUE_FIELDS = ['"value"', '"current_value"'];
// In these objects the field names are the user's own, so one that is named "value" is not a claim's value.
const USER_KEYED_FIELDS = ['"by_key"', '"a_values"', '"b_values"'];

export const tokenStorage = {
  get: () => sessionStorage.getItem(TOKEN_STORAGE_KEY),
  set: (secret) => sessionStorage.setItem(TOKEN_STORAGE_KEY, secret),
  clear: () => sessionStorage.removeItem(TOKEN_STORAGE_KEY),
};

// Keep each of VALUE_FIELDS as JSON text. Parsing it would round large integers and turn 1.0 into 1.
function parseResponse(text) {
  const tokens = text.match(JSON_TOKEN_PATTERN);
  const outputTokens = [];
  const isUserKeyed = [];
  for (let index = 0; index < tokens.length;) {
    const start = index;
    const fieldName = tokens[index - 1] === ":" && !isUserKeyed.at(-1) && tokens[index - 2];
    const isValue = VALUE_FIELDS.includes(fieldName);
    let depth = 0;
    do depth += DEPTH_CHANGES[tokens[index++][0]] ?? 0;
    while (isValue && depth > 0);
    if (depth > 0) isUserKeyed.push(USER_KEYED_FIELDS.includes(fieldName));
    if (depth < 0) isUserKeyed.pop();
    outputTokens.push(isValue ? JSON.stringify(tokens.slice(start, index).join("")) : tokens[start]);
  }
  return JSON.parse(outputTokens.join(""));
}

function throwNetworkError(cause) {
  throw new Error("The server did not answer. Check that it is running, then try again.", { cause });
}

/** Return the parsed response. A thrown error has `status` and `code` if the server responded. */
async function sendRequest(path, timeoutMs, options) {
  const headers = { Authorization: `Bearer ${tokenStorage.get()}`, "Content-Type": "application/json" };
  const signal = timeoutMs && AbortSignal.timeout(timeoutMs);
  const response = await fetch(`v1/${path}`, { ...options, headers, signal, cache: "no-store" }).catch(
    throwNetworkError,
  );
  if (response.ok) return parseResponse(await response.text().catch(throwNetworkError));
  const { error, code } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(error ?? `The server answered ${response.status}.`), { status: response.status, code });
}

/** Send a GET request. Falsy entries of `query` are omitted. */
export function getJson(path, query = {}, timeoutMs = TIMEOUT_MS) {
  return sendRequest(`${path}?${new URLSearchParams(Object.entries(query).filter(([, value]) => value))}`, timeoutMs);
}

/** Send a POST request. `value`, if present, is JSON text and is sent verbatim. */
export function postJson(path, { value, ...fields }, timeoutMs) {
  const body = JSON.stringify(fields);
  return sendRequest(path, timeoutMs, { method: "POST", body: value ? `{"value":${value},${body.slice(1)}` : body });
}

/** Send `rows` as a JSON file to import. */
export const uploadRows = (path, rows) => sendRequest(path, undefined, { method: "POST", body: JSON.stringify(rows) });
