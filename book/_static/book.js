// A link to a folded card, such as a claim's, opens it.
for (const event of ["DOMContentLoaded", "hashchange"]) {
  addEventListener(event, () => document.querySelector("details:target")?.setAttribute("open", ""));
}
