// Pages work without this file. It adds copy buttons, closes menus, shows refusals, and keeps live parts polite.

// A refused form may be far down its page, where it would look as if nothing had happened.
const refusal = document.querySelector("main form [role=alert]");
if (refusal?.getBoundingClientRect().bottom > innerHeight) refusal.scrollIntoView({ block: "center" });

document.addEventListener("click", async (event) => {
  for (const menu of document.querySelectorAll("details.menu[open]")) {
    if (!menu.contains(event.target)) menu.open = false;
  }
  const button = event.target.closest("[data-copy]");
  if (!button) return;
  const code = button.parentElement.querySelector("code");
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  } catch {
    getSelection().selectAllChildren(code); // No clipboard without HTTPS.
  }
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "Escape") return;
  for (const menu of document.querySelectorAll("details.menu[open]")) menu.open = false;
});

// A live part is replaced only when it has changed, and not under someone who is selecting or typing in it.
const lastSeen = new Map();
document.addEventListener("htmx:beforeSwap", (event) => {
  const part = event.detail.target;
  if (!part.getAttribute("hx-trigger")?.startsWith("every")) return;
  const fresh = new DOMParser().parseFromString(event.detail.serverResponse, "text/html").getElementById(part.id);
  const content = fresh?.outerHTML.replace(/name="csrfmiddlewaretoken" value="\w+"/g, "");
  const selection = getSelection();
  const busy =
    (!selection.isCollapsed && part.contains(selection.anchorNode)) ||
    (part.contains(document.activeElement) && document.activeElement.matches("input, textarea, select, summary"));
  if (!fresh || busy || lastSeen.get(part.id) === content) event.detail.shouldSwap = false;
  else lastSeen.set(part.id, content);
});

document.addEventListener("htmx:afterRequest", (event) => {
  const status = event.detail.xhr.status;
  document.getElementById("offline").hidden = status > 0 && status < 500;
});
