//! Lays boxes out in columns, with the targets of links on the left. A link that passes a column
//! has a lane of its own there, so that no line runs behind a box.

/// More columns would not fit a page, so neighbouring columns then merge.
const MOST_COLUMNS: usize = 4;
const GUTTER: i32 = 64;
const GAP: i32 = 16;
const LANE: i32 = 8;
/// A link runs level for this far from a box.
const STUB: i32 = 10;
const MARGIN: i32 = 4;

#[derive(Clone, Copy, Debug)]
pub struct Size {
    pub width: i32,
    pub height: i32,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Point {
    pub x: i32,
    pub y: i32,
}

#[derive(Clone, Copy)]
pub struct Port {
    pub node: usize,
    /// The level is measured from the top of the box.
    pub level: i32,
}

pub struct Link {
    pub from: Port,
    pub to: Port,
}

pub struct Drawing {
    pub size: Size,
    pub corners: Vec<Point>,
    pub routes: Vec<Vec<Point>>,
}

/// Returns each box's column. A link that would close a cycle runs backwards.
fn ranks(sizes: &[Size], links: &[Link]) -> Vec<usize> {
    fn visit(
        node: usize,
        links: &[Link],
        ranks: &mut [Option<usize>],
        open: &mut Vec<usize>,
    ) -> usize {
        if let Some(rank) = ranks[node] {
            return rank;
        }
        open.push(node);
        let mut rank = 0;
        for link in links.iter().filter(|link| link.from.node == node) {
            if !open.contains(&link.to.node) {
                rank = rank.max(visit(link.to.node, links, ranks, open) + 1);
            }
        }
        open.pop();
        *ranks[node].insert(rank)
    }
    let mut found = vec![None; sizes.len()];
    let mut ranks: Vec<_> =
        (0..sizes.len()).map(|node| visit(node, links, &mut found, &mut Vec::new())).collect();
    let others = || links.iter().filter(|link| link.from.node != link.to.node);
    let depth = ranks.iter().max().map_or(0, |last| last + 1).max(3);
    let columns = depth.min(MOST_COLUMNS);
    let mut loose = Vec::new();
    for node in (0..sizes.len()).filter(|node| others().all(|link| link.from.node != *node)) {
        // A box that refers to nothing stands next to the nearest box that refers to it.
        match others().filter(|link| link.to.node == node).map(|link| ranks[link.from.node]).min() {
            Some(nearest) => ranks[node] = nearest.saturating_sub(1),
            None => {
                loose.push(node);
                ranks[node] = depth;
            }
        }
    }
    ranks.iter_mut().for_each(|rank| *rank = *rank * columns / depth);
    for node in loose {
        let height = |column: &usize| {
            sizes
                .iter()
                .zip(&ranks)
                .filter(|(_, rank)| *rank == column)
                .map(|(size, _)| size.height + GAP)
                .sum::<i32>()
        };
        ranks[node] = (0..columns).min_by_key(height).unwrap_or(0);
    }
    ranks
}

/// The layout in progress. Its nodes are the boxes, followed by the lanes.
struct Grid {
    sizes: Vec<Size>,
    tops: Vec<i32>,
    columns: Vec<Vec<usize>>,
    /// A hop is the part of a link between two neighbouring columns.
    hops: Vec<[Port; 2]>,
}

impl Grid {
    fn y(&self, port: Port) -> i32 {
        self.tops[port.node] + port.level
    }

    /// Moves a column's members to where their links on one side pull them, and then apart.
    fn settle(&mut self, column: usize, own_end: usize) {
        let wanted = |node: usize| {
            let pulls: Vec<_> = self
                .hops
                .iter()
                .filter(|hop| hop[own_end].node == node)
                .map(|hop| self.y(hop[1 - own_end]) - hop[own_end].level)
                .collect();
            pulls.iter().sum::<i32>().checked_div(pulls.len() as i32).unwrap_or(self.tops[node])
        };
        let mut members: Vec<_> =
            self.columns[column].iter().map(|&node| (wanted(node), node)).collect();
        members.sort_by_key(|&(top, node)| top + self.sizes[node].height / 2);
        let room = |node: usize| {
            self.sizes[node].height + if self.sizes[node].width == 0 { 0 } else { GAP }
        };
        let mut rest: i32 = members.iter().map(|(_, node)| room(*node)).sum();
        let tallest = self
            .columns
            .iter()
            .map(|column| column.iter().map(|node| room(*node)).sum())
            .max()
            .unwrap_or(0);
        let mut floor = 0;
        for (top, node) in members {
            self.tops[node] = top.min(tallest - rest).max(floor);
            (floor, rest) = (self.tops[node] + room(node), rest - room(node));
        }
    }

    fn tangle(&self) -> (usize, i32) {
        let column_of =
            |port: Port| self.columns.iter().position(|column| column.contains(&port.node));
        let lines: Vec<_> = self
            .hops
            .iter()
            .map(|hop| (column_of(hop[0]), self.y(hop[0]), self.y(hop[1])))
            .collect();
        let crossings = lines.iter().flat_map(|one| {
            lines.iter().filter(move |other| one.0 == other.0 && one.1 < other.1 && one.2 > other.2)
        });
        (crossings.count(), lines.iter().map(|line| (line.1 - line.2).abs()).sum())
    }
}

pub fn arrange(sizes: &[Size], links: &[Link]) -> Drawing {
    const SWEEPS: usize = 12;
    let mut ranks = ranks(sizes, links);
    let columns = vec![Vec::new(); ranks.iter().max().map_or(0, |last| last + 1)];
    let mut grid = Grid { sizes: sizes.to_vec(), tops: Vec::new(), columns, hops: Vec::new() };
    let mut chains = Vec::new();
    for link in links {
        let [left, right] = if ranks[link.to.node] < ranks[link.from.node] {
            [link.to, link.from]
        } else {
            [link.from, link.to]
        };
        let mut chain = vec![left];
        for rank in ranks[left.node] + 1..ranks[right.node] {
            chain.push(Port { node: ranks.len(), level: 0 });
            ranks.push(rank);
            grid.sizes.push(Size { width: 0, height: LANE });
        }
        chain.push(right);
        grid.hops.extend(
            chain
                .windows(2)
                .filter(|_| ranks[left.node] != ranks[right.node])
                .map(|pair| [pair[0], pair[1]]),
        );
        chains.push(chain);
    }
    ranks.iter().enumerate().for_each(|(node, rank)| grid.columns[*rank].push(node));
    grid.tops = vec![0; ranks.len()];
    let (count, mut tried) = (grid.columns.len(), Vec::new());
    for sweep in 0..SWEEPS {
        (0..count).for_each(|step| {
            if sweep % 2 == 0 { grid.settle(step, 1) } else { grid.settle(count - 1 - step, 0) }
        });
        tried.push((grid.tangle(), grid.tops.clone()));
    }
    grid.tops = tried.into_iter().min().map(|(_, tops)| tops).unwrap_or_default();
    grid.tops.iter_mut().for_each(|top| *top += MARGIN);

    let widths: Vec<_> = grid
        .columns
        .iter()
        .map(|column| column.iter().map(|node| grid.sizes[*node].width).max().unwrap_or(0))
        .collect();
    let left = |node: usize| {
        MARGIN + widths[..ranks[node]].iter().map(|width| width + GUTTER).sum::<i32>()
    };
    let beyond = |node: usize| left(node) + widths[ranks[node]];
    let mut loops = vec![0; count];
    let route = |(link, chain): (&Link, &Vec<Port>)| {
        let at = |x, port| Point { x, y: grid.y(port) };
        let (first, last) = (chain[0], chain[chain.len() - 1]);
        let side = left(first.node) + sizes[first.node].width;
        if ranks[first.node] == ranks[last.node] {
            // Each link within a column turns at a distance of its own.
            let turn = beyond(first.node) + 3 * STUB / 2 + 6 * (loops[ranks[first.node]] % 6);
            loops[ranks[first.node]] += 1;
            return vec![
                at(side, first),
                at(turn, first),
                at(turn, last),
                at(left(last.node) + sizes[last.node].width, last),
            ];
        }
        let mut points = vec![at(side, first), at(beyond(first.node) + STUB, first)];
        points.extend(
            chain[1..chain.len() - 1]
                .iter()
                .flat_map(|lane| [at(left(lane.node), *lane), at(beyond(lane.node), *lane)]),
        );
        points.extend([at(left(last.node) - STUB, last), at(left(last.node), last)]);
        if first.node != link.from.node {
            points.reverse();
        }
        points
    };
    let routes: Vec<Vec<Point>> = links.iter().zip(&chains).map(route).collect();
    let corners: Vec<_> =
        (0..sizes.len()).map(|node| Point { x: left(node), y: grid.tops[node] }).collect();
    let far = corners
        .iter()
        .zip(sizes)
        .map(|(corner, size)| Point { x: corner.x + size.width, y: corner.y + size.height });
    let extent = far.chain(routes.concat()).fold(Point::default(), |one, other| Point {
        x: one.x.max(other.x),
        y: one.y.max(other.y),
    });
    Drawing { size: Size { width: extent.x + MARGIN, height: extent.y + MARGIN }, corners, routes }
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, cases: 64, ..Default::default() })]
    #[test]
    fn no_box_overlaps_another_or_a_line(heights in proptest::collection::vec(30..150, 12), ends in proptest::collection::vec((0..12_usize, 0..12_usize), 0..18)) {
        let sizes: Vec<_> = heights.iter().map(|&height| Size { width: 60 + height, height }).collect();
        let links: Vec<_> = ends.iter().map(|&(from, to)| Link { from: Port { node: from, level: 25 }, to: Port { node: to, level: 10 } }).collect();
        let drawing = arrange(&sizes, &links);
        let middles = drawing.routes.iter().flat_map(|route| route.windows(2)).map(|pair| Point { x: (pair[0].x + pair[1].x) / 2, y: (pair[0].y + pair[1].y) / 2 });
        let points: Vec<_> = middles.chain(drawing.corners.iter().map(|corner| Point { x: corner.x + 1, y: corner.y })).collect();
        for (corner, size) in drawing.corners.iter().zip(&sizes) {
            let is_inside = |point: &&Point| (corner.x + 1..corner.x + size.width).contains(&point.x) && (corner.y..corner.y + size.height).contains(&point.y);
            // The only point inside a box is its own corner.
            assert_eq!(points.iter().filter(is_inside).count(), 1);
        }
    }
}
