// Draws the file that someone has chosen. The portal reads its lines, so there is one reader of the format.

import { ask } from "./feed.js";
import "./view.js";
import { element } from "./words.js";

const MAX_BYTES = 200 * 1024 * 1024;
const input = document.getElementById("graph-file");
const { reader, token, pieceBytes, windowBytes } = input.dataset;

async function read(file, offset, length) {
  const url = new URL(`${reader}?offset=${offset}${offset + length >= file.size ? "&last" : ""}`, location.href);
  const body = new FormData();
  body.append("piece", file.slice(offset, offset + length));
  return ask(url, { method: "POST", body, headers: { "X-CSRFToken": token } });
}

async function* piecesOf(file) {
  if (file.size > MAX_BYTES) return yield { events: [], error: "The file is larger than 200 MB, which is the limit." };
  for (let offset = 0; ; ) {
    let piece = await read(file, offset, Number(pieceBytes));
    if (piece.offset === offset && !piece.finished) piece = await read(file, offset, Number(windowBytes)); // A long line.
    if (piece.offline) piece = { events: [], error: "The file has changed, or the portal isn't answering. Choose it again." };
    yield { ...piece, more: !piece.finished && !piece.error };
    if (piece.finished || piece.error) return;
    offset = piece.offset;
  }
}

function draw() {
  const [file] = input.files;
  if (file) document.getElementById("graph-place").replaceChildren(element("task-graph", { source: piecesOf(file) }));
}

input.onclick = () => (input.value = ""); // So that the same file can be chosen again.
input.onchange = draw;
draw(); // On a slow connection, a file can be chosen before this script has loaded.
