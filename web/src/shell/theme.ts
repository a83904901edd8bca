export type Theme = "system" | "light" | "dark";

/** Keeps a choice of theme, or without one applies the last. */
export function applyTheme(theme = (localStorage.getItem("theme") ?? "system") as Theme) {
  localStorage.setItem("theme", theme);
  document.documentElement.style.colorScheme = theme === "system" ? "" : theme;
}
