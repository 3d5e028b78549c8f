// A link to a folded card, such as a claim's, opens it.
for (const event of ["DOMContentLoaded", "hashchange"]) {
  addEventListener(event, () => {
    const card = document.getElementById(location.hash.slice(1));
    if (card?.matches("details")) card.open = true;
  });
}
