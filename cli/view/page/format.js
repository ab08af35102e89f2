// Numbers as people read them.

export const count = (number) => number.toLocaleString("en");
export const counted = (number, one, many = `${one}s`) =>
  `${count(number)} ${number === 1 ? one : many}`;
export const hexadecimal = (number) => `0x${number.toString(16)}`;
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

function withPrefix(value, unit) {
  const step = Math.min(Math.max(Math.floor(Math.log10(value * 1.0005) / 3), 0), 4);
  const digits = Number((value / 1000 ** step).toPrecision(3));
  return `${digits} ${["", "k", "M", "G", "T"][step]}${unit}`;
}

export const size = (bytes) => withPrefix(bytes, "B");
export const rate = (bytesPerSecond) => withPrefix(8 * bytesPerSecond, "b/s");

/** @param {number} seconds since 1970 */
export function clock(seconds) {
  const parts = {
    hour: "2-digit",
    minute: "2-digit",
    second: "2-digit",
    fractionalSecondDigits: 3,
  };
  return new Date(1000 * seconds).toLocaleTimeString("en-GB", parts);
}
