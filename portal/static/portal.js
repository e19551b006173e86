// Pages work without this file. It adds copy buttons, closes menus, shows refusals, and keeps live parts polite.

// A refused form may be far down its page, where it would look as if nothing had happened.
const refusal = document.querySelector("main form [role=alert]");
if (refusal?.getBoundingClientRect().bottom > innerHeight) refusal.scrollIntoView({ block: "center" });

// The portal takes a form with the same id for a double click. After Back, it is sent again on purpose.
function renewFormIds() {
  for (const input of document.querySelectorAll("[name=form_id]")) {
    input.value = `${input.value.split("_")[0]}_${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;
  }
}
renewFormIds();
addEventListener("pageshow", (event) => event.persisted && renewFormIds());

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

const TICKED = "[type=checkbox], [type=radio]";
function isUnsaved(field) {
  if (field.matches("[data-kept]")) return true;
  if (field.matches("select")) {
    return field.selectedIndex !== Math.max(0, [...field.options].findIndex((option) => option.defaultSelected));
  }
  return field.matches(TICKED) ? field.checked !== field.defaultChecked : field.value !== field.defaultValue;
}

const fieldsOf = (part) => [...part.querySelectorAll("input:not([type=hidden]), textarea, select")];
const placeOf = (field) => `${field.form?.getAttribute("action")} ${field.name} ${field.matches(TICKED) && field.value}`;

// What was filled in moves to the part's new copy, and the question that it answers stays open.
const unsaved = new Map();
document.addEventListener("htmx:afterSwap", (event) => {
  const part = event.target;
  for (const field of unsaved.get(part.id) ?? []) {
    const twin = fieldsOf(part).find((each) => placeOf(each) === placeOf(field));
    if (!twin) continue;
    for (const property of twin.type === "file" ? ["files"] : ["value", "checked"]) twin[property] = field[property];
    twin.dataset.kept = "";
    twin.closest("details")?.setAttribute("open", "");
  }
  unsaved.delete(part.id);
});

// A live part is replaced only when it has changed, and not under someone who is selecting or typing in it.
const lastSeen = new Map();
document.addEventListener("htmx:beforeSwap", (event) => {
  const part = event.detail.target;
  if (!part.getAttribute("hx-trigger")?.startsWith("every")) return;
  const fresh = new DOMParser().parseFromString(event.detail.serverResponse, "text/html").getElementById(part.id);
  const content = fresh?.outerHTML.replace(/name="(csrfmiddlewaretoken|form_id)" value="\w+"/g, "");
  const selection = getSelection();
  const busy =
    // With data-steady, nothing may change under a form that is half filled in.
    (part.matches("[data-steady]") && fieldsOf(part).some(isUnsaved)) ||
    (!selection.isCollapsed && part.contains(selection.anchorNode)) ||
    (part.contains(document.activeElement) && document.activeElement.matches("input, textarea, select, summary"));
  if (!fresh || busy || lastSeen.get(part.id) === content) {
    event.detail.shouldSwap = false;
    return;
  }
  lastSeen.set(part.id, content);
  unsaved.set(part.id, fieldsOf(part).filter(isUnsaved));
});

document.addEventListener("htmx:afterRequest", (event) => {
  const status = event.detail.xhr.status;
  document.getElementById("offline").hidden = status > 0 && status < 500;
});
