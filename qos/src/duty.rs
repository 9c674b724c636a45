//! Which class answers for which of the copies that tasks need.
//!
//! If every class took needed copies before anything else, the fast servers would fill up with tasks that
//! any device could hold, and leave no room for those that want speed. So each class leaves to the slower
//! ones all that they have room for, starting with the tasks that care least about efficiency. This depends
//! on who is there, and never on what anybody chose.

use std::cmp::Reverse;

use crate::{Class, Rules, Task};

/// The most urgent copies stay with the best class all the same. A small show then has every task on its
/// best devices, and a large one loses next to nothing by it.
const ANCHORS: usize = 10;

/// For each class and task, the copies that this class and those above it must hold between them.
pub(crate) fn duties(rules: Rules, tasks: &[Task], servers: impl Iterator<Item = (Class, u32)>) -> [Vec<u32>; 3] {
    // Servers and slots, by class.
    let mut room = [(0, 0); 3];
    for (class, capacity) in servers.filter(|&(_, capacity)| capacity > 0) {
        let (count, slots) = &mut room[class as usize];
        (*count, *slots) = (*count + 1, *slots + tasks.len().min(capacity as usize));
    }
    let mut owed: Vec<u32> = tasks.iter().map(|task| rules.need(task.weights)).collect();
    let mut duties = [(); 3].map(|()| owed.clone());
    let Some(best) = Class::ALL.into_iter().find(|&class| room[class as usize].0 > 0) else { return duties };

    // As (task, how many come before it), most urgent first.
    let mut copies: Vec<(usize, u32)> =
        (0..tasks.len()).flat_map(|task| (0..owed[task]).map(move |copy| (task, copy))).collect();
    copies.sort_by_key(|&(task, copy)| (copy > 0, Reverse(rules.utility(tasks[task].weights, best, copy))));
    take(&mut copies, tasks.len(), room[best as usize].0, room[best as usize].1.min(ANCHORS));

    copies.reverse();
    copies.sort_by_key(|&(task, _)| tasks[task].weights.efficiency());
    for class in (best as usize + 1..3).rev() {
        take(&mut copies, tasks.len(), room[class].0, room[class].1)
            .into_iter()
            .zip(&mut owed)
            .for_each(|(left, owed)| *owed -= left);
        duties[class - 1] = owed.clone();
    }
    duties
}

/// Removes the first `copies` that so many servers and slots can hold, and counts them by task.
fn take(copies: &mut Vec<(usize, u32)>, tasks: usize, servers: u32, mut slots: usize) -> Vec<u32> {
    let mut taken = vec![0; tasks];
    copies.retain(|&(task, _)| {
        let fits = slots > 0 && taken[task] < servers;
        (slots, taken[task]) = (slots - usize::from(fits), taken[task] + u32::from(fits));
        !fits
    });
    taken
}
