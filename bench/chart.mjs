// Draws load over time as an SVG, one panel for each series, all on one scale.
const [WIDTH, PANEL, LEFT, RIGHT, TOP, GAP] = [720, 92, 48, 16, 44, 34];

/** `series` is `{ name, note, colour, values }[]`, with a value for each `step` of seconds. */
export function drawChart({ title, series, step, outage }) {
  const seconds = series[0].values.length * step;
  const highest = Math.ceil(Math.max(...series.flatMap(({ values }) => values)) / 200) * 200;
  const x = (time) => (LEFT + (time / seconds) * (WIDTH - LEFT - RIGHT)).toFixed(1);
  const height = TOP + series.length * (PANEL + GAP) + 12;

  const panels = series.flatMap(({ name, note, colour, values }, index) => {
    const top = TOP + 14 + index * (PANEL + GAP);
    const y = (value) => (top + PANEL * (1 - value / highest)).toFixed(1);
    const outline = values.map((value, slot) => `V${y(value)}H${x((slot + 1) * step)}`).join('');
    return [
      `<text x="${LEFT}" y="${top - 6}"><tspan font-weight="bold">${name}</tspan>: ${note}</text>`,
      `<rect x="${x(outage[0])}" y="${top}" width="${(x(outage[1]) - x(outage[0])).toFixed(1)}" height="${PANEL}" fill="#eee"/>`,
      `<path d="M${x(0)} ${y(0)}${outline}V${y(0)}Z" fill="${colour}"/>`,
      ...[0, highest / 2, highest].map(
        (value) => `<text x="${LEFT - 6}" y="${y(value)}" dy="4" text-anchor="end">${value}</text>`,
      ),
    ];
  });
  const ticks = Array.from({ length: seconds / 2 + 1 }, (_, index) => index * 2).map(
    (time) => `<text x="${x(time)}" y="${height - 14}" text-anchor="middle">${time} s</text>`,
  );
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" font-family="sans-serif" font-size="12" fill="#222" role="img">`,
    `<title>${title}</title>`,
    `<rect width="${WIDTH}" height="${height}" fill="#fff"/>`,
    `<text x="${LEFT}" y="22" font-size="14" font-weight="bold">${title}</text>`,
    ...panels,
    ...ticks,
    '</svg>\n',
  ].join('\n');
}
