// Under democracy the move with most votes wins. Under anarchy each tick obeys one player, drawn by lot.

fn decide(summary, crowd) {
    if crowd.weight == 0 {
        return;
    }
    let moves = crowd.tally.keys();
    if crowd.results.regime == "anarchy" {
        // A script has no randomness, so the lot is a generator of its own.
        this.lot = ((this.lot ?? 1) * 48271) % 2147483647;
        let player = this.lot % crowd.weight;
        for choice in moves {
            player -= crowd.tally[choice];
            if player < 0 {
                return choice;
            }
        }
    }
    let best = "middle";
    for choice in moves {
        if crowd.tally[choice] > crowd.tally[best] {
            best = choice;
        }
    }
    best
}
