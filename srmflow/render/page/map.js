"use strict";

const shades = document.body.dataset.shades.split(" ");
const tip = document.getElementById("tip");
const canvases = [...document.querySelectorAll("canvas")];
const events = canvases.reduce((sum, canvas) => sum + canvas.dataset.digits.length, 0);
// All maps together fill about this many square pixels, whatever the number of events.
const cell = Math.max(1, Math.min(20, Math.floor(Math.sqrt(650000 / events))));
// So that one failure among a million events can still be seen, and pointed at.
const failedSize = Math.max(cell, 4);

function columnsOf(canvas) {
  const fit = Math.floor((canvas.parentElement.clientWidth - failedSize + cell) / cell);
  return Math.max(10, fit - (fit % 10));
}

function draw(canvas) {
  const digits = canvas.dataset.digits;
  const columns = columnsOf(canvas);
  canvas.width = (columns - 1) * cell + failedSize;
  canvas.height = (Math.ceil(digits.length / columns) - 1) * cell + failedSize;
  const context = canvas.getContext("2d");
  const gap = cell > 10 ? 2 : cell > 4 ? 1 : 0;
  for (const shade of [...shades.filter((name) => name !== "failed"), "failed"]) {
    const digit = String(shades.indexOf(shade));
    const rare = shade === "failed" && digits.split(digit).length < digits.length / 200;
    const size = (rare ? failedSize : cell) - gap;
    context.fillStyle = getComputedStyle(canvas).getPropertyValue(`--${shade}`);
    for (let at = digits.indexOf(digit); at >= 0; at = digits.indexOf(digit, at + 1)) {
      context.fillRect((at % columns) * cell, Math.floor(at / columns) * cell, size, size);
    }
  }
}

// The event under the pointer, or a failed one whose larger square covers that place.
function indexAt(canvas, x, y) {
  const columns = columnsOf(canvas);
  const near = [];
  for (let up = 0; up * cell < failedSize; up++) {
    for (let left = 0; left * cell < failedSize; left++) {
      near.push((Math.floor(y / cell) - up) * columns + Math.floor(x / cell) - left);
    }
  }
  return near.find((index) => shades[canvas.dataset.digits[index]] === "failed") ?? near[0];
}

function describe(canvas, runs, index) {
  let rest = index;
  for (const [prefix, first, length] of runs) {
    if (rest < length) return `${prefix}/${first + rest}: ${shades[canvas.dataset.digits[index]]}`;
    rest -= length;
  }
  return "";
}

for (const canvas of canvases) {
  const runs = JSON.parse(canvas.dataset.runs);
  canvas.addEventListener("mousemove", (event) => {
    tip.textContent = describe(canvas, runs, indexAt(canvas, event.offsetX, event.offsetY));
    tip.style.left = `${Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 24)}px`;
    tip.style.top = `${event.clientY + 16}px`;
  });
  canvas.addEventListener("mouseleave", () => (tip.textContent = ""));
}

const drawAll = () => canvases.forEach(draw);
addEventListener("resize", drawAll);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
drawAll();
