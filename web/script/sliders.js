// A finger that lands on a slider may be about to scroll the page. So the slider keeps its value until
// the finger has moved sideways, or has lifted where it landed.
(() => {
  const SLACK_PIXELS = 8;
  let held;
  const listen = (name, react) => addEventListener(name, react, { capture: true, passive: true });
  function release() {
    const { slider, wanted } = held;
    held = undefined;
    if (wanted === undefined) return;
    slider.value = wanted;
    slider.dispatchEvent(new Event("input", { bubbles: true }));
  }
  listen("pointerdown", ({ target, pointerType, screenX, screenY }) => {
    const isHeld = pointerType === "touch" && target.type === "range";
    held = isHeld ? { slider: target, value: target.value, screenX, screenY } : undefined;
  });
  listen("input", (event) => {
    if (event.target !== held?.slider) return;
    event.stopPropagation();
    if (!held.isScrolling) held.wanted = held.slider.value;
    held.slider.value = held.value;
  });
  listen("touchmove", ({ touches: [finger] }) => {
    if (!held || held.isScrolling) return;
    const [across, down] = [finger.screenX - held.screenX, finger.screenY - held.screenY].map(Math.abs);
    if (Math.max(across, down) < SLACK_PIXELS) return;
    if (across > down) release();
    else held.isScrolling = true;
  });
  listen("pointercancel", () => held && (held.isScrolling = true));
  listen("pointerup", () => held && !held.isScrolling && release());
  listen("keydown", () => (held = undefined));
  // Firefox sends one more input after the finger has lifted.
  listen("touchend", () => {
    const lifted = held;
    setTimeout(() => held === lifted && (held = undefined), 300);
  });
})();
