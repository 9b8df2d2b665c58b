//! Shortest paths and betweenness in a weighted network, by Brandes's algorithm (2001).

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use quadrat_base::matrix::{Matrix, add_scaled};
use quadrat_base::{Control, Result};
use rayon::prelude::*;

/// Paths whose lengths differ by less than this share are equally short.
const TIE: f64 = 1e-10;

/// A node's neighbours, each with the length of the edge to it.
type Edges = Vec<(usize, f64)>;

pub struct Paths {
    pub distances: Matrix,
    pub betweenness: Vec<f64>,
}

/// `weights` is a square matrix, and an edge's length is 1 / |weight|.
pub fn shortest_paths(weights: &[f64], nodes: usize, control: &Control) -> Result<Paths> {
    let graph: Vec<Edges> = weights
        .chunks(nodes.max(1))
        .map(|row| row.iter().map(|weight| weight.abs().recip()).enumerate().filter(|e| e.1.is_finite()).collect())
        .collect();
    control.expect(nodes);
    let searches = (0..nodes).into_par_iter().map(|source| control.advance(1).map(|()| search(&graph, source)));
    let (mut distances, mut betweenness) = (Vec::with_capacity(weights.len()), vec![0.0; nodes]);
    for (distance, dependency) in searches.collect::<Result<Vec<_>>>()? {
        distances.extend(distance);
        // Each path is found from both ends.
        add_scaled(&mut betweenness, 0.5, &dependency);
    }
    Ok(Paths { distances: Matrix { rows: nodes, columns: nodes, values: distances }, betweenness })
}

/// The distances from `source`, and how many of its shortest paths pass through each node.
fn search(graph: &[Edges], source: usize) -> (Vec<f64>, Vec<f64>) {
    let mut distance = vec![f64::INFINITY; graph.len()];
    let mut routes = vec![0.0; graph.len()];
    let mut last_steps = Vec::new();
    // Non-negative floats are ordered as their bits are.
    let mut queue = BinaryHeap::from([Reverse((0, source))]);
    (distance[source], routes[source]) = (0.0, 1.0);
    while let Some(Reverse((bits, node))) = queue.pop() {
        let here = f64::from_bits(bits);
        if here > distance[node] {
            continue;
        }
        for &(other, length) in &graph[node] {
            let there = distance[other];
            if here + length < there {
                distance[other] = here + length;
                queue.push(Reverse((distance[other].to_bits(), other)));
            } else if there < here && there + length <= here * (1.0 + TIE) {
                routes[node] += routes[other];
                last_steps.push((other, node));
            }
        }
    }
    let mut dependency = vec![0.0; graph.len()];
    for &(before, node) in last_steps.iter().rev() {
        dependency[before] += routes[before] / routes[node] * (1.0 + dependency[node]);
    }
    dependency[source] = 0.0;
    (distance, dependency)
}
