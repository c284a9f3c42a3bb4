VARIABLE uint tally[4] = {1, 2, 3, 4};

KERNEL bump(uint amount) { tally[ID(0)] += amount; }
