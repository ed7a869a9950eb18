import { markup } from './markup.js';
import type { Markup } from './markup.js';

export const style: Markup = markup`
:root {
  color-scheme: light dark;
  --page: #fff; --panel: #f7f8fa; --text: #1c2128; --soft: #57606c; --rule: #d5dae1; --edge: #7b8592;
  --op: #fff; --end: #e5e9ee; --link: #0a58b8; --generated: #e3eefd; --generated-rule: #5b93dd;
  --prebuilt: #e2f4e8; --prebuilt-rule: #4fa36d; --warning: #fff5df; --warning-rule: #d6972a;
  --mono: ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', 'Liberation Mono', monospace;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #111419; --panel: #181c23; --text: #e3e7ed; --soft: #9ca6b4; --rule: #343b46; --edge: #7f8a99;
    --op: #222832; --end: #333b48; --link: #82b6fb; --generated: #16283f; --generated-rule: #4479bd;
    --prebuilt: #162d20; --prebuilt-rule: #3f8a5a; --warning: #2f2613; --warning-rule: #b6842b;
  }
}
* { box-sizing: border-box; }
body {
  max-width: 1560px; margin: 0 auto; padding: 20px clamp(12px, 3vw, 32px) 48px;
  font: 15px/1.45 system-ui, sans-serif; color: var(--text); background: var(--page); overflow-wrap: anywhere;
}
h1 { margin: 0; font-size: 24px; }
h2 { margin: 28px 0 10px; padding-top: 16px; border-top: 1px solid var(--rule); font-size: 19px; }
h3, figcaption { margin: 0 0 6px; font-size: 15px; font-weight: 600; }
p, figure { margin: 0; }
a { color: var(--link); }
small, .soft { color: var(--soft); font-size: 14px; font-weight: 400; }
code, pre { font: 12.5px/1.5 var(--mono); }
summary { cursor: pointer; }
nav { display: flex; flex-wrap: wrap; gap: 0 14px; margin-top: 6px; }

.warning {
  margin: 8px 0; padding: 8px 14px; border-left: 4px solid var(--warning-rule); border-radius: 4px;
  background: var(--warning);
}
.legend { display: flex; flex-wrap: wrap; gap: 4px 18px; margin-top: 24px; color: var(--soft); font-size: 13px; }
.legend i { display: inline-block; width: 20px; height: 12px; margin-right: 6px; border-radius: 3px; }
.legend i { border: 1px solid var(--stroke); background: var(--fill); vertical-align: -1px; }
.legend .view { border-style: dashed; }

.columns { display: grid; gap: 18px; grid-template-columns: minmax(0, 1fr); margin-bottom: 18px; }
@media (min-width: 760px) {
  .columns { grid-template-columns: repeat(2, minmax(0, 1fr)); }
  .facts { grid-column: 1 / -1; }
}
@media (min-width: 1240px) {
  .columns { grid-template-columns: repeat(3, minmax(0, 1fr)); }
  .facts { grid-column: auto; }
}
figure { display: flex; flex-direction: column; }
.panel, pre { overflow: auto; max-height: 86vh; border: 1px solid var(--rule); border-radius: 8px; background: var(--panel); }
figure .panel { flex: 1; }
.facts section + section { margin-top: 16px; }
.list { overflow: auto; max-height: 36vh; }
.list ul { margin: 2px 0 6px; padding-left: 32px; font-size: 13px; }
table { width: 100%; border-collapse: collapse; font-size: 13px; }
td { padding: 3px 10px 3px 0; border-top: 1px solid var(--rule); vertical-align: baseline; }
td:first-child, td.count { white-space: nowrap; }
td:first-child { width: 1%; }
td.count { text-align: right; font-variant-numeric: tabular-nums; }
td small { display: block; font-size: 12.5px; }
pre { margin: 6px 0 0; padding: 12px; }
pre b:target { background: var(--warning); outline: 1px solid var(--warning-rule); }

svg { display: block; max-width: 100%; height: auto; margin: 0 auto; }
.op, .view { --fill: var(--op); --stroke: var(--edge); }
.input, .output { --fill: var(--end); --stroke: var(--end); }
.generated { --fill: var(--generated); --stroke: var(--generated-rule); }
.prebuilt { --fill: var(--prebuilt); --stroke: var(--prebuilt-rule); }
rect { fill: var(--fill); stroke: var(--stroke); }
.view > rect { stroke-dasharray: 3 3; }
.input > rect, .output > rect { stroke: var(--rule); }
.edges { fill: none; stroke: var(--edge); stroke-width: 1.2; }
.arrows { fill: var(--edge); }
text { font: 11px var(--mono); fill: var(--soft); text-anchor: middle; }
text.title { font-size: 12px; font-weight: 600; fill: var(--text); }
a text.title { fill: var(--link); text-decoration: underline; }
`;
