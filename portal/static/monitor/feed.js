// Asks a feed for what is new, until it has finished.

const POLL_MS = 1000;
const RETRY_MS = 2000;
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Yields each piece. One with `offline` stands for a request that will be tried again. */
export async function* pieces(address) {
  const url = new URL(address, location.href);
  for (let offset = 0; ; ) {
    url.searchParams.set("offset", offset);
    const piece = await ask(url);
    yield piece;
    if (piece.finished || piece.error) return;
    offset = piece.offset ?? offset;
    if (!piece.more) await sleep(piece.offline || document.hidden ? RETRY_MS : POLL_MS);
  }
}

export async function ask(url, options = {}) {
  try {
    const response = await fetch(url, { ...options, signal: AbortSignal.timeout(60_000) });
    if (response.redirected || [401, 403, 404].includes(response.status)) {
      return { events: [], error: "This graph is no longer open to you. Reload the page." };
    }
    if (response.ok) return await response.json();
  } catch {
    // The same as a server's failure.
  }
  return { events: [], offline: true, notice: "The graph's source isn't answering. Trying again." };
}
