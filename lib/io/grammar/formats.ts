// For each `format`, a pattern that matches its usual values and no invalid one.
const leapYear = String.raw`\d\d(?:0[48]|[2468][048]|[13579][26])|(?:[02468][048]|[13579][26])00`;
const day = String.raw`(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31`;
const date = String.raw`(?:\d{4}-(?:${day})|(?:${leapYear})-02-29)`;
const minute = String.raw`(?:[01]\d|2[0-3]):[0-5]\d`;
const time = String.raw`${minute}:[0-5]\d(?:\.\d{1,9})?(?:Z|[+-]${minute})`;
const clock = String.raw`T(?:\d+H(?:\d+M(?:\d+S)?)?|\d+M(?:\d+S)?|\d+S)`;
const octet = String.raw`(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)`;
const hex = '[0-9a-f]';
const label = '[a-z0-9]+(?:-[a-z0-9]+)*';
const shortLabel = '[a-z0-9]{1,20}(?:-[a-z0-9]{1,20})?';
const urlText = String.raw`(?:[\w.~!$&'()*+,;=:@/?-]|%[0-9A-F]{2})*`;

export const formatPatterns: ReadonlyMap<string, string> = new Map(
  Object.entries({
    date,
    time,
    'date-time': `${date}T${time}`,
    duration: String.raw`P(?:(?:\d+Y(?:\d+M(?:\d+D)?)?|\d+M(?:\d+D)?|\d+D)(?:${clock})?|${clock}|\d+W)`,
    email: String.raw`[\w+-]+(?:\.[\w+-]+)*@(?:${label}\.)+[a-z]{2,}`,
    hostname: String.raw`(?:${shortLabel}\.){0,3}[a-z]{2,20}`,
    ipv4: String.raw`(?:${octet}\.){3}${octet}`,
    ipv6: `(?:${hex}{1,4}:){7}${hex}{1,4}`,
    uri: String.raw`https?://(?:${label}\.)*[a-z]+(?::\d{1,4})?(?:/${urlText}(?:#${urlText})?)?`,
    uuid: `${hex}{8}(?:-${hex}{4}){3}-${hex}{12}`,
  }).map(([name, pattern]) => [name, `^${pattern}$`]),
);
