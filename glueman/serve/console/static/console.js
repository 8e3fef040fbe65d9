// Progressive enhancement: every page works without this script.
"use strict";

const UPDATE_INTERVAL_MS = 5000;
const FETCH_TIMEOUT_MS = 20000;
const SIGN_OUT_FORM_SELECTOR = ".account form";
const main = document.querySelector("main");

// Ctrl+Enter submits the focused form, and "/" goes to the search.
function handleShortcut(event) {
  const field = event.target.closest("input, textarea, select");
  const hasModifier = event.ctrlKey || event.metaKey;
  if (event.key === "Enter" && hasModifier && field?.form) {
    field.form.querySelector(".primary")?.click();
  } else if (event.key === "/" && !field && !hasModifier && !event.altKey) {
    event.preventDefault();
    const searchInput = document.querySelector("input[type=search]");
    if (searchInput) {
      searchInput.select();
    } else {
      location.assign("/browse");
    }
  }
}

function enableCopyButton(button) {
  button.hidden = !navigator.clipboard;
  button.addEventListener("click", async () => {
    const text = button.closest(".card").querySelector("pre")?.textContent ?? "";
    await navigator.clipboard.writeText(text);
    button.textContent = "Copied";
  });
}

// The sort column may not exist in the newly selected class.
function clearSortField(event) {
  event.target.form.elements.sort?.remove();
}

// Return whether replacing the content would discard the user's focus, input or selection.
function isPageInUse() {
  const hasFocus = document.activeElement !== main && main.contains(document.activeElement);
  const isEdited = [...main.querySelectorAll("input")].some((input) => input.value !== input.defaultValue);
  return hasFocus || isEdited || !getSelection().isCollapsed;
}

function setLiveState(button, state) {
  button.textContent = state;
  button.dataset.state = state;
}

async function updateContent(liveButton) {
  if (liveButton.ariaPressed !== "true" || document.hidden) {
    return;
  }
  if (isPageInUse()) {
    setLiveState(liveButton, "Paused");
    return;
  }
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(FETCH_TIMEOUT_MS) });
    const newDocument = new DOMParser().parseFromString(await response.text(), "text/html");
    const newContent = newDocument.querySelector("main").childNodes;
    const hasSessionEnded =
      document.querySelector(SIGN_OUT_FORM_SELECTOR) && !newDocument.querySelector(SIGN_OUT_FORM_SELECTOR);
    if (hasSessionEnded) {
      // The header is out of date too.
      location.reload();
    } else if (!isPageInUse()) {
      main.replaceChildren(...newContent);
    }
    setLiveState(liveButton, "Live");
  } catch {
    setLiveState(liveButton, "No response");
  }
}

async function runLiveUpdates(liveButton) {
  liveButton.hidden = false;
  liveButton.ariaPressed = sessionStorage.getItem("live") ?? "true";
  liveButton.addEventListener("click", () => {
    liveButton.ariaPressed = String(liveButton.ariaPressed !== "true");
    sessionStorage.setItem("live", liveButton.ariaPressed);
  });
  while (true) {
    await new Promise((resolve) => setTimeout(resolve, UPDATE_INTERVAL_MS));
    await updateContent(liveButton);
  }
}

document.addEventListener("keydown", handleShortcut);
document.querySelectorAll("[data-copy]").forEach(enableCopyButton);
document.querySelector("select[name=class]")?.addEventListener("change", clearSortField);

const liveButton = document.getElementById("live");
if (liveButton) {
  runLiveUpdates(liveButton);
}
