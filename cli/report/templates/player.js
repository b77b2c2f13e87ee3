// The SVG plays every clip in turn by itself. These controls only move its clock, and follow it.
{
  const [svg, button, choice, slider, clock] = ["svg", "button", "select", "input", "output"].map(
    (tag) => document.querySelector(`#animation ${tag}`),
  );
  const clips = [...choice.options].map((option) => JSON.parse(option.value));
  const total = clips.at(-1).end;
  const nudge = 0.001; // the SVG's clock is rounded, and must not fall back into the clip before

  const follow = () => {
    const time = svg.getCurrentTime() % total;
    const index = clips.findLastIndex((clip) => clip.start <= time);
    const { start, duration } = clips[index];
    if (choice.selectedIndex !== index) choice.selectedIndex = index;
    slider.max = duration;
    slider.value = time - start;
    clock.value = `${slider.valueAsNumber.toFixed(2)} s`;
    button.textContent = svg.animationsPaused() ? "Play" : "Pause";
  };
  const seek = (time) => {
    svg.setCurrentTime(clips[choice.selectedIndex].start + time + nudge);
    follow();
  };
  const pause = () => svg.pauseAnimations();

  button.onclick = () => {
    if (svg.animationsPaused()) svg.unpauseAnimations();
    else pause();
    follow();
  };
  choice.onchange = () => seek(0);
  choice.onpointerdown = pause; // or the choice would move on under the open list
  choice.oninput = () => svg.unpauseAnimations();
  slider.oninput = () => {
    pause();
    seek(slider.valueAsNumber);
  };
  if (matchMedia("(prefers-reduced-motion: reduce)").matches) pause();
  setInterval(() => svg.animationsPaused() || follow(), 40);
  follow();
}
