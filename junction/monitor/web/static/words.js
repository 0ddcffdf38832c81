// Numbers and times as people read them.

const DAY_AND_TIME = { weekday: "short", day: "numeric", month: "short", hour: "2-digit", minute: "2-digit" };

export function number(amount) {
  return amount.toLocaleString("en");
}

export function count(amount, noun) {
  if (amount === 1) return `1 ${noun}`;
  return `${number(amount)} ${noun}s`;
}

export function duration(seconds) {
  if (seconds < 10) return `${Number(seconds.toFixed(1))}s`;
  const whole = Math.round(seconds);
  const minutes = Math.floor(whole / 60);
  const hours = Math.floor(minutes / 60);
  if (minutes === 0) return `${whole}s`;
  if (hours === 0) return `${minutes}m ${whole % 60}s`;
  if (hours < 48) return `${hours}h ${minutes % 60}m`;
  return `${Math.floor(hours / 24)}d ${hours % 24}h`;
}

// In the reader's own time zone, and always with the date.
export function moment(seconds) {
  const date = new Date(seconds * 1000);
  if (date.getFullYear() === new Date().getFullYear()) return date.toLocaleString([], DAY_AND_TIME);
  return date.toLocaleString([], { ...DAY_AND_TIME, year: "numeric" });
}

export function spaced(word) {
  return word.replaceAll("_", " ");
}

export function joined(...facts) {
  return facts.filter(Boolean).join(" · ");
}
