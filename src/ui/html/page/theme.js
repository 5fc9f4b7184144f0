/* Light or dark: as the system has it, until the user chooses. */
import { byId } from "./dom.js";
import { state, update, watch } from "./state.js";

export function startTheme() {
  const dark = matchMedia("(prefers-color-scheme: dark)");
  const follow = () => update({ theme: state.chosenTheme ?? (dark.matches ? "dark" : "light") });

  dark.addEventListener("change", follow);
  byId("theme").addEventListener("click", () =>
    update({ chosenTheme: state.theme === "dark" ? "light" : "dark" }));
  watch(["theme"], () => {
    document.documentElement.dataset.theme = state.theme;
    byId("theme").textContent = state.theme === "dark" ? "Light" : "Dark";
  });
  watch(["chosenTheme"], follow);
}
