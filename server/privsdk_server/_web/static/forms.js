// Every form works without this script. It keeps what was typed when a sign-in has expired.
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
    if (waiting) return;
    waiting = form;
    const answer = await fetch(dialog.dataset.check, { redirect: "manual" }).catch(() => null);
    if (answer?.type === "opaqueredirect") dialog.showModal();
    else send();
  });
}

signIn.addEventListener("submit", async (event) => {
  event.preventDefault();
  const body = new URLSearchParams(new FormData(signIn));
  const answer = await fetch(signIn.action, { method: "POST", body, redirect: "manual" }).catch(() => null);
  if (answer?.type === "opaqueredirect") send();
  else signIn.querySelector(".warning").hidden = false;
});

dialog.addEventListener("close", () => (waiting = null));
addEventListener("pageshow", () => (waiting = null));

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
