"use strict";
// Shows the view that the address asks for, and puts the focus where a reader goes on from.
// A pull request's text is only ever read and written as text, here and in the other scripts.
const element = (id) => document.getElementById(id);
const whenParsed = (start) => addEventListener("DOMContentLoaded", start);
const isPlainKey = (event) => !(event.ctrlKey || event.metaKey || event.altKey);

function viewOfAddress() {
  if (location.hash === "#blind") return "blind";
  return location.hash.startsWith("#task-") ? "task" : "results";
}

// This runs before the body is parsed, so the first paint is already of the right view.
document.documentElement.dataset.view = viewOfAddress();
history.scrollRestoration = "manual";

let shownTask = null;
let linkFollowed = null;

function showView() {
  const target = element(location.hash.slice(1));
  shownTask?.classList.remove("shown");
  shownTask = target?.matches(".task") ? target : null;
  const view = viewOfAddress();
  document.documentElement.dataset.view = view === "task" && !shownTask ? "results" : view;
  if (shownTask) {
    copyDiffsInto(shownTask);
    shownTask.classList.add("shown");
  }
  return target ?? element("results");
}

function copyDiffsInto(task) {
  task.querySelectorAll(".to-diff").forEach((link, place) => {
    const copy = element(link.hash.slice(1)).cloneNode(true);
    copy.removeAttribute("id");
    copy.open = place === 0;
    link.parentElement.replaceWith(copy);
  });
}

function goToTopOf(part) {
  if (part.id === "tasks") part.scrollIntoView();
  else scrollTo(0, 0);
  part.querySelector("h1, h2")?.focus({ preventScroll: true });
}

// The link that was followed to a task, or else the task's row, unless the filter hides that.
function linkTo(task) {
  if (linkFollowed?.hash === `#${task.id}`) return linkFollowed;
  return document.querySelector(`.row:not([hidden]) a[href="#${task.id}"]`);
}

function followAddress() {
  const taskLeft = shownTask;
  const part = showView();
  const wayBack = taskLeft && document.documentElement.dataset.view === "results" && linkTo(taskLeft);
  if (!wayBack) return goToTopOf(part);
  wayBack.focus({ preventScroll: true });
  wayBack.scrollIntoView({ block: "center" });
}

whenParsed(() => {
  const part = showView();
  if (location.hash) goToTopOf(part);
  addEventListener("hashchange", followAddress);
  addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='#']");
    if (!link || !isPlainKey(event) || event.shiftKey) return;
    if (element("results").contains(link)) linkFollowed = link;
    if (link.hash === location.hash) {
      event.preventDefault(); // the address stays, so no hashchange would move the focus
      followAddress();
    }
  });
});
