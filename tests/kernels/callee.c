FUNCTION uint triple(uint value) { return 3 * value; }
