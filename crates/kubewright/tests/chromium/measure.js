// What the browser has laid out. The page itself may run no script, but DevTools may.
(() => {
  const root = document.documentElement;
  const channels = (colour) => colour.match(/[\d.]+/g).map(Number);
  const luminance = (colour) => {
    const [red, green, blue] = channels(colour)
      .map((value) => value / 255)
      .map((value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  };
  const background = (element) => {
    const colour = getComputedStyle(element).backgroundColor;
    return channels(colour)[3] === 0 ? background(element.parentElement) : colour;
  };
  // As WCAG defines it.
  const contrast = (element) => {
    const both = [getComputedStyle(element).color, background(element)].map(luminance);
    return (Math.max(...both) + 0.05) / (Math.min(...both) + 0.05);
  };

  const height = root.scrollHeight;
  const folds = [...document.querySelectorAll("details")];
  folds.forEach((fold) => (fold.open = true));
  const all = [...document.body.querySelectorAll("*")];
  const hasText = (element) =>
    [...element.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());
  const spills = (element) => element.clientWidth > 0 && element.scrollWidth > element.clientWidth + 1;
  const brief = (elements) => elements.slice(0, 5).map((element) => element.outerHTML.slice(0, 120));
  const measured = {
    height,
    isDark: luminance(background(document.body)) < 0.5,
    overflowing: brief([root, ...all].filter(spills)),
    faint: brief(all.filter((element) => hasText(element) && contrast(element) < 4.5)),
    foreign: brief([...document.querySelectorAll("img, script, iframe, link, [onerror]")]),
    machines: document.querySelectorAll("#topology :is(.control, .workers) .tile").length,
    text: document.body.textContent,
  };
  folds.forEach((fold) => (fold.open = false));
  return measured;
})();
