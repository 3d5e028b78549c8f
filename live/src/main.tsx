// Puts a demo in the place of each still that names one. `figures.Live` makes those stills.

import { render } from "preact";
import { altup } from "./demos/altup";
import { collapse } from "./demos/collapse";
import { growth } from "./demos/growth";
import { shaped } from "./demos/shaped";
import { tokens } from "./demos/tokens";
import { training } from "./demos/training";
import { writing } from "./demos/writing";
import { type Demo, Shell } from "./ui/shell";

// For the tests, which hold these equal to xfkit.
export { follow, newModel } from "./engine/deep";
export { grow, raiseTau } from "./engine/growing";
export { fresh, openKit } from "./engine/kit";
export { Learner } from "./engine/learning";
export { write } from "./engine/predicting";

const DEMOS: Record<string, Demo> = { altup, collapse, growth, shaped, tokens, training, writing };

for (const place of document.querySelectorAll<HTMLElement>("[data-live]")) {
  const still = place.querySelector("img") as HTMLImageElement;
  const shell = <Shell demo={DEMOS[place.dataset.live as string]} still={still} />;
  render(shell, place.appendChild(document.createElement("div")));
}
