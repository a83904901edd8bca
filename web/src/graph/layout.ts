export interface Link {
  from: string;
  to: string;
}

export interface Place {
  x: number;
  y: number;
}

export const nodeWidth = 200;
export const nodeHeight = 56;
const column = nodeWidth + 56;
const row = nodeHeight + 22;
const sweeps = 3;

interface Vertex {
  id: string;
  before: Vertex[];
  after: Vertex[];
  layer: number;
  y: number;
}

/** Places a graph's nodes in layers from left to right, with its separate parts below each other. */
export function layout(ids: string[], links: Link[]): Map<string, Place> {
  const vertices = new Map(ids.map((id, i): [string, Vertex] => [id, { id, before: [], after: [], layer: 0, y: i }]));
  for (const link of links) {
    const [from, to] = [vertices.get(link.from), vertices.get(link.to)];
    if (from && to) {
      from.after.push(to);
      to.before.push(from);
    }
  }
  assignLayers([...vertices.values()]);
  const places = new Map<string, Place>();
  let top = 0;
  for (const part of parts([...vertices.values()])) {
    arrange(part);
    const least = part.reduce((y, vertex) => Math.min(y, vertex.y), Infinity);
    for (const vertex of part) places.set(vertex.id, { x: vertex.layer * column, y: (top + vertex.y - least) * row });
    top += part.reduce((y, vertex) => Math.max(y, vertex.y - least), 0) + (part.length > 1 ? 1.5 : 1);
  }
  return places;
}

/** Puts each node after all that it reads, and then as late as its readers allow. Those in a cycle stay where they are. */
function assignLayers(vertices: Vertex[]) {
  const waiting = new Map(vertices.map((vertex) => [vertex, vertex.before.length]));
  const order = vertices.filter((vertex) => vertex.before.length === 0);
  for (const vertex of order) {
    for (const next of vertex.after) {
      next.layer = Math.max(next.layer, vertex.layer + 1);
      waiting.set(next, waiting.get(next)! - 1);
      if (waiting.get(next) === 0) order.push(next);
    }
  }
  for (const vertex of order.reverse()) {
    if (vertex.after.length > vertex.before.length)
      vertex.layer = vertex.after.reduce((layer, next) => Math.min(layer, next.layer - 1), Infinity);
  }
}

function parts(vertices: Vertex[]) {
  const seen = new Set<Vertex>();
  return vertices.flatMap((first) => {
    if (seen.has(first)) return [];
    const part = new Set([first]);
    for (const vertex of part) {
      seen.add(vertex);
      for (const other of [...vertex.before, ...vertex.after]) part.add(other);
    }
    return [[...part]];
  });
}

/** Draws each node towards its neighbours, from the left and from the right in turn, which untangles the edges. */
function arrange(part: Vertex[]) {
  const layers = [...Map.groupBy(part, (vertex) => vertex.layer)].sort(([a], [b]) => a - b).map(([, layer]) => layer);
  for (const layer of layers) layer.sort((a, b) => a.y - b.y).forEach((vertex, i) => (vertex.y = i));
  for (let sweep = 0; sweep < sweeps; sweep++) {
    for (const layer of layers.toReversed()) settle(layer, "after");
    for (const layer of layers) settle(layer, "before");
  }
}

/** Moves a layer's nodes as near to their neighbours' middle as they can be without overlapping. */
function settle(layer: Vertex[], side: "before" | "after") {
  for (const vertex of layer) {
    if (vertex[side].length > 0) vertex.y = vertex[side].reduce((sum, other) => sum + other.y, 0) / vertex[side].length;
  }
  layer.sort((a, b) => a.y - b.y);
  // Nodes that would overlap form a block, which is centred on where its members want to be.
  const blocks: { top: number; size: number }[] = [];
  for (const vertex of layer) {
    let block = { top: vertex.y, size: 1 };
    for (let above = blocks.at(-1); above && above.top + above.size > block.top; above = blocks.at(-1)) {
      const size = above.size + block.size;
      block = { top: (above.top * above.size + (block.top - above.size) * block.size) / size, size };
      blocks.pop();
    }
    blocks.push(block);
  }
  const ys = blocks.flatMap(({ top, size }) => Array.from({ length: size }, (_, i) => top + i));
  layer.forEach((vertex, i) => (vertex.y = ys[i]!));
}

/** Returns a node with all that it reaches along the links, forwards or backwards. */
export function reach(start: string, links: Link[], direction: "up" | "down") {
  const [near, far] = direction === "down" ? (["from", "to"] as const) : (["to", "from"] as const);
  const leaving = Map.groupBy(links, (link) => link[near]);
  const reached = new Set([start]);
  for (const id of reached) for (const link of leaving.get(id) ?? []) reached.add(link[far]);
  return reached;
}
