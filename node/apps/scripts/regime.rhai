// Anarchy or democracy, by the crowd's own vote. It takes two thirds to overthrow the one in force.

fn decide(summary, crowd) {
    let ruling = this.ruling ?? "democracy";
    let other = if ruling == "democracy" { "anarchy" } else { "democracy" };
    if crowd.weight > 0 && 3 * crowd.tally[other] >= 2 * crowd.weight {
        ruling = other;
        emit("revolution", ruling);
    }
    this.ruling = ruling;
    ruling
}
