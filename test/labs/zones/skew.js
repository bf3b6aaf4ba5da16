// Loaded into each process of a host, this sets its wall clock off by CLOCK_OFFSET_MS.
const offsetMs = Number(process.env.CLOCK_OFFSET_MS);
const Real = Date;
globalThis.Date = class extends Real {
  constructor(...given) {
    super(...(given.length > 0 ? given : [Real.now() + offsetMs]));
  }
  static now = () => Real.now() + offsetMs;
};
