import { useState, type PointerEvent } from "react";

export interface Point {
  x: number;
  y: number;
  tone?: string;
}

interface Props {
  label: string;
  points: Point[];
  /** Bars stand side by side, whatever their x. */
  bars?: boolean;
  formatX: (x: number) => string;
  formatY: (y: number) => string;
  /** Says why there are no points. */
  otherwise: string;
}

const fewestSlots = 12;

/** Returns the least round number that is no less than a value, and whose half is round too. */
function roundUp(value: number) {
  const unit = 10 ** Math.floor(Math.log10(value || 1));
  return [1, 2, 3, 4, 6, 8, 10].map((n) => n * unit).find((n) => n >= value) ?? value;
}

export function Chart({ label, points, bars, formatX, formatY, otherwise }: Props) {
  const [hovered, setHovered] = useState<number>();
  const [first, last] = [points[0], points.at(-1)];
  if (!first || !last || (!bars && points.length < 2)) return <p className="chart none">{otherwise}</p>;
  const peak = Math.max(...points.map((point) => point.y));
  const top = roundUp(peak);
  const slot = 100 / Math.max(points.length, fewestSlots);
  const placed = points.map((point, i) => ({
    ...point,
    left: bars ? 100 - (points.length - i - 0.5) * slot : ((point.x - first.x) / (last.x - first.x)) * 100,
    down: 100 - (point.y / top) * 100,
  }));
  const hover = ({ clientX, currentTarget }: PointerEvent) => {
    const box = currentTarget.getBoundingClientRect();
    const distances = placed.map(({ left }) => Math.abs(left - ((clientX - box.left) / box.width) * 100));
    setHovered(distances.indexOf(Math.min(...distances)));
  };
  const line = placed.map(({ left, down }) => `${left},${down}`).join(" ");
  const shown = hovered === undefined ? undefined : placed[hovered];
  return (
    <div className="chart" role="img" aria-label={`${label}: last ${formatY(last.y)}, at most ${formatY(peak)}`}>
      <div className="scale">
        {[top, top / 2, 0].map((y) => (
          <span key={y}>{y ? formatY(y) : 0}</span>
        ))}
      </div>
      <div className="plot" onPointerMove={hover} onPointerLeave={() => setHovered(undefined)}>
        <svg viewBox="0 0 100 100" preserveAspectRatio="none">
          <path className="rule" d="M0 0H100M0 50H100M0 100H100" />
          {bars ? (
            placed.map(
              ({ left, down, tone, y }, i) =>
                (y > 0 || tone) && (
                  <rect
                    key={i}
                    className={tone}
                    x={left - slot * 0.35}
                    width={slot * 0.7}
                    y={Math.min(down, 99)}
                    height={Math.max(100 - down, 1)}
                  />
                ),
            )
          ) : (
            <>
              <polygon points={`0,100 ${line} 100,100`} />
              <polyline points={line} />
            </>
          )}
        </svg>
        {shown && (
          <div className={shown.left > 60 ? "cursor flipped" : "cursor"} style={{ left: `${shown.left}%` }}>
            <span>
              <b>{formatY(shown.y)}</b> {formatX(shown.x)}
            </span>
          </div>
        )}
      </div>
      <div className="span" style={{ paddingLeft: bars ? `${Math.min(100 - points.length * slot, 50)}%` : 0 }}>
        <span>{points.length > 1 && formatX(first.x)}</span>
        <span>{formatX(last.x)}</span>
      </div>
    </div>
  );
}
