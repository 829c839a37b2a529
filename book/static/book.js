// What the book's pages need beyond their style sheet. They can be read without it.

// A table that is wider than the page becomes a card for each row, with its headings repeated inside.
function fitTables() {
  for (const table of document.querySelectorAll(".bd-article table.table:not(.hsb-verdicts, .hsb table)")) {
    table.classList.remove("hsb-cards");
    if (innerWidth >= 600 || table.offsetWidth <= table.parentElement.clientWidth + 1) continue;
    const headings = [...(table.tHead?.rows[0].cells ?? [])].map((cell) => cell.textContent);
    for (const cell of table.querySelectorAll("tbody td")) {
      cell.dataset.heading = headings[cell.cellIndex] ?? "";
      cell.classList.toggle("hsb-long", cell.textContent.length > 16 || cell.querySelector("code") !== null);
      cell.classList.toggle("hsb-blank", !cell.textContent.trim());
    }
    table.classList.add("hsb-cards");
  }
}

// Over file: a browser opens a linked picture and does not download it, and no script may read the file.
// So each picture also lies beside it as a script, which is loaded on the first click.
function downloadFromFile(event) {
  const link = event.target.closest(".hsb-download a");
  if (link?.protocol !== "file:") return;
  event.preventDefault();
  const script = document.createElement("script");
  script.src = `${link.href}.js`;
  script.onload = () => {
    link.href = script.picture;
    link.click();
  };
  document.head.append(script);
}

// Paper is white, whichever theme is on screen.
function printInLight() {
  const page = document.documentElement.dataset;
  const theme = page.theme;
  page.theme = "light";
  addEventListener("afterprint", () => (page.theme = theme), { once: true });
}

// Most pages show code that calls the API. Among equal matches, the page that explains a name comes first.
function setUpSearch() {
  const bonus = { "book/api": 0.3, "book/settings": 0.2, "book/commands": 0.1 };
  if (window.Scorer) Scorer.score = ([page, , , , score]) => score + (bonus[page] ?? 0);
  DOCUMENTATION_OPTIONS.SHOW_SEARCH_SUMMARY = location.protocol !== "file:"; // an excerpt has to be fetched
}

addEventListener("resize", fitTables);
addEventListener("click", downloadFromFile);
addEventListener("load", fitTables);
addEventListener("beforeprint", printInLight);
document.addEventListener("DOMContentLoaded", setUpSearch);
