// Shows under its strip the pass whose cell is clicked: its failure, if it has one, and its diff.

const panel = Object.assign(document.createElement("div"), { className: "panel" });
// A failure's section is lent to the panel, and goes back to this place.
const home = document.createComment("");
let lent = null;

function showPass(cell) {
  const wasChosen = cell.classList.contains("chosen");
  document.querySelector(".cell.chosen")?.classList.remove("chosen");
  if (lent) home.replaceWith(lent);
  lent = null;
  panel.remove();
  if (wasChosen) return;

  cell.classList.add("chosen");
  panel.replaceChildren();
  add(panel, "h4", "", cell.title);
  cell.closest(".strip").append(panel);
  if (cell.dataset.failure) {
    lent = document.getElementById(cell.dataset.failure);
    lent.replaceWith(home);
    panel.append(lent);
    // The move has reset each listing's scroll.
    for (const slider of lent.querySelectorAll("input")) slider.oninput();
  }
  // The runs of a span share the diff of the first.
  let first = cell;
  while (first.dataset.diff === undefined) first = first.previousElementSibling;
  const diff = add(panel, "pre", "diff");
  const kinds = { "+": "added", "-": "removed", "@": "dim" };
  for (const line of first.dataset.diff.trimEnd().split("\n")) add(diff, "div", kinds[line[0]] ?? "", line);
}

for (const cell of document.querySelectorAll("button.cell")) {
  cell.onclick = () => showPass(cell);
  cell.onkeydown = ({ key }) => {
    const next = { ArrowLeft: cell.previousElementSibling, ArrowRight: cell.nextElementSibling }[key];
    next?.focus();
    next?.click();
  };
}
