// Runs in a page of the site. Gives its title, its anchor, and its article made fit for paper.
([home, name]) => {
  const article = document.querySelector("article.bd-article");
  const each = (selector, act) => article.querySelectorAll(selector).forEach(act);
  const anchor = (page, id) => `${page.replaceAll("/", "-")}--${id}`;

  each(".xf-slider img, .xf-switches img", (image) => image.style.display == "none" && image.remove());
  each(".xf-switches label", (label) => label.append(": on"));
  each("input, script, .headerlink, .copybtn, .xf-buttons, .xf-demo, details.hide", (part) => part.remove());
  each("details", (fold) => (fold.open = true));

  // All the pages become one, so their ids must differ, and links between them become jumps.
  each("[id]", (part) => (part.id = anchor(name, part.id)));
  each("a[href]", (link) => {
    if (!link.href.startsWith(home)) return;
    const [file, id = ""] = link.href.slice(home.length).split("#");
    if (file.startsWith("book/")) link.setAttribute("href", "#" + anchor(file.replace(/\.html$/, ""), id));
    else link.removeAttribute("href");
  });
  article.id = anchor(name, "");
  return [article.querySelector("h1").textContent.trim(), article.id, article.outerHTML];
}
