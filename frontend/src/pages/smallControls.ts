/** A button with `data-print` prints the page. A link with `data-keeps-view` takes the view of the slide along. */
export function wireSmallControls(): void {
  // For the margins of printed sheets, which can show no text of the page itself.
  addEventListener("beforeprint", () => {
    document.documentElement.style.setProperty("--printed-title", `"${CSS.escape(document.title)}"`);
  });
  document.addEventListener("click", (event) => {
    const target = event.target as Element;
    if (target.closest("[data-print]")) print();
    const link = target.closest<HTMLAnchorElement>("a[data-keeps-view]");
    if (link) link.hash = location.hash;
  });
}
