// The Sage paper's rule for a power-up: at least half of the team must press within one tick.
// With no `fold`, a script has the number of people who pressed, each counted once.

fn decide(summary, crowd) {
    if crowd.weight > 0 && 2 * crowd.weight >= crowd.population {
        true
    }
}
