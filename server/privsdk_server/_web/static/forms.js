// Every form works without this script. It keeps what was typed, and what cannot be shown again.
const dialog = document.querySelector("#sign-in-again");
const signIn = dialog.querySelector("form");
let waiting = null;

// A second click does nothing, unless the page is still here some seconds later.
function send() {
  waiting.submit();
  setTimeout(() => dialog.open || (waiting = null), 10_000);
}

for (const form of document.querySelectorAll("main form[method=post]")) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (waiting || (form.noValidate && !checkShown(form))) return;
    waiting = form;
    const answer = await fetch(dialog.dataset.check, { redirect: "manual" }).catch(() => null);
    if (answer?.type === "opaqueredirect") dialog.showModal();
    else send();
  });
}

// A browser refuses a form for a wrong value that is out of sight, and says nothing.
for (const form of document.querySelectorAll("[data-design]")) form.noValidate = true;

function checkShown(form) {
  const isUsed = (field) =>
    field.closest(".card").getClientRects().length && !field.closest("fieldset")?.querySelector("[name$=remove]:checked");
  const wrong = [...form.querySelectorAll(":is(input, select, textarea):invalid")].find(isUsed);
  wrong?.closest("details")?.setAttribute("open", "");
  return wrong?.reportValidity() ?? true;
}

signIn.addEventListener("submit", async (event) => {
  event.preventDefault();
  const body = new URLSearchParams(new FormData(signIn));
  const answer = await fetch(signIn.action, { method: "POST", body, redirect: "manual" }).catch(() => null);
  if (answer?.type === "opaqueredirect") send();
  else signIn.querySelector(".warning").hidden = false;
});

dialog.addEventListener("close", () => (waiting = null));

// Links that were neither printed, downloaded nor copied, or a note that was not sent.
let unkept = document.querySelector("[data-unkept]") ? document.querySelectorAll("[data-copy]").length : 0;
const hasUnsaved = () => [...document.querySelectorAll("[data-unsaved]")].some((field) => field.value.trim());
addEventListener("beforeunload", (event) => waiting || !(unkept > 0 || hasUnsaved()) || event.preventDefault());
addEventListener("beforeprint", () => (unkept = 0));
document.querySelector("[data-unkept] [download]")?.addEventListener("click", () => (unkept = 0));
for (const button of document.querySelectorAll("[data-copy]")) {
  button.addEventListener("click", () => unkept--, { once: true });
}

// What a form did is said once, and Back shows the present state.
const address = new URL(location.href);
if (address.searchParams.has("done")) {
  address.searchParams.delete("done");
  history.replaceState(null, "", address);
}
addEventListener("pageshow", (event) => {
  waiting = null;
  if (event.persisted && document.querySelector("#person") && !hasUnsaved()) location.reload();
});

// Another task replaces only the charts, so a note stays as it was typed.
document.addEventListener("click", async (event) => {
  const link = event.target.closest("[data-swaps] a");
  if (!link || !hasUnsaved() || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const page = await fetch(link.href).then((answer) => answer.text(), () => "");
  const section = new DOMParser().parseFromString(page, "text/html").querySelector("#task");
  if (!section) return location.assign(link.href);
  document.querySelector("#task").replaceWith(section);
  section.querySelector("[aria-current=true]").focus({ preventScroll: true });
  history.replaceState(null, "", link.href);
});

// A proxy would answer a file that is too large with a page of its own.
for (const input of document.querySelectorAll("[data-max-bytes]")) {
  const warning = Object.assign(document.createElement("span"), { className: "warning" });
  input.after(warning);
  input.addEventListener("change", () => {
    const limit = Number(input.dataset.maxBytes);
    const size = [...input.files].reduce((sum, file) => sum + file.size, 0);
    warning.textContent = size > limit ? `This is larger than ${limit / 2 ** 20} MiB; choose a smaller one.` : "";
    input.setCustomValidity(warning.textContent);
  });
}

document.querySelector("[data-sends]")?.addEventListener("change", (event) => event.target.form.submit());
document.querySelector("[data-print]")?.addEventListener("click", () => print());
addEventListener("beforeprint", () => document.querySelectorAll(".sheet").forEach((sheet) => (sheet.open = true)));
