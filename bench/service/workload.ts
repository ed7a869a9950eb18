/** The texts and requests of the load runs. They are seeded, so every run and contender gets the same. */
const words = `the a of and to in is that for with on as by from at which this be are was or not it an can when
  customer order delivery refund account password invoice payment subscription warranty battery screen network
  server database request latency memory thread compiler deployment kubernetes authentication configuration
  river mountain harvest museum orchestra recipe tomatoes simmer holiday passport railway timetable weather
  patient symptoms diagnosis antibiotics photosynthesis molecule experiment hypothesis parliament inflation
  quickly rarely because although unexpectedly returns explains measured forgot cancelled improving 2019 3.5 it's
  however, today. instead? (optional)`.split(/\s+/);

const textCount = 256;

/** In words. The longest texts are truncated. */
const [shortest, longest] = [3, 240];

const [shareOfLists, longestList] = [0.25, 8];

/** The Park-Miller generator, as a source of fractions. */
function seededFractions(): () => number {
  let state = 12345;
  return () => (state = (state * 48271) % 2147483647) / 2147483647;
}

const random = seededFractions();
const below = (limit: number): number => Math.floor(random() * limit);

/** Lengths are even on a log scale: as many queries as sentences, and as many sentences as passages. */
export const texts: readonly string[] = Array.from({ length: textCount }, () => {
  const length = Math.round(shortest * (longest / shortest) ** random());
  return Array.from({ length }, () => words[below(words.length)]).join(' ');
});

/** Each request's texts, by position. */
export const requests: readonly (readonly number[])[] = Array.from({ length: 4096 }, () =>
  Array.from({ length: random() < shareOfLists ? 2 + below(longestList - 1) : 1 }, () => below(textCount)),
);

export const modelName = 'minilm';
