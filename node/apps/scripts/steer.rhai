// The Sage paper's rule for a racket: it moves only if one side beats both the other side and staying put.

fn start() {
    #{ left: 0, middle: 0, right: 0 }
}

fn fold(votes, choice) {
    votes[choice] += 1;
    votes
}

fn merge(a, b) {
    #{ left: a.left + b.left, middle: a.middle + b.middle, right: a.right + b.right }
}

fn decide(votes, crowd) {
    if votes.left == votes.right || votes.middle >= max(votes.left, votes.right) {
        "middle"
    } else if votes.left > votes.right {
        "left"
    } else {
        "right"
    }
}
