// Measures the dashboard with 100 and with 10,000 resources, each in 100 clusters.
//
// The dashboard is the real binary. The API server is a stand-in that serves lists and quiet
// watches, since the dashboard answers these requests from memory.

import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { launchBrowser, start } from './world.js';

const CLUSTERS = Array.from({ length: 100 }, (_, n) => `member-${String(n).padStart(2, '0')}`);
const [DOWN, FAILING] = ['member-07', 'member-42'];
const SYSTEM = 'kube-federation-system';
const REQUESTS = [
  'overview',
  'clusters',
  'resources',
  'resources?namespace=team-1',
  'resources?kind=FederatedDeployment',
  'resources?clusterLabel=region=r1',
  'resources?state=Unreachable',
  'resources?q=app-',
];

/** @type {(name: string, more?: object) => object} */
const metadata = (name, more) => ({ name, namespace: SYSTEM, uid: name, generation: 1, ...more });

/** @type {(kind: string, scope: string, group: string) => object} */
function typeConfig(kind, scope, group) {
  const pluralName = `${kind.toLowerCase()}s`;
  const federated = { kind: `Federated${kind}`, pluralName: `federated${pluralName}`, scope: 'Namespaced' };
  return {
    metadata: metadata(group ? `${pluralName}.${group}` : pluralName),
    spec: {
      propagation: 'Enabled',
      targetType: { group, version: 'v1', kind, pluralName, scope },
      federatedType: { group: 'types.kubefed.io', version: 'v1beta1', ...federated },
    },
  };
}

/** @param {number} n There are 50 in each namespace, and every 25th is failing. */
function deployment(n) {
  const isFailing = n % 25 === 0;
  const clusters = CLUSTERS.map((name) => {
    if (name === DOWN) return { name, status: 'ClusterNotReady', health: 'Unknown', message: 'no answer' };
    if (name === FAILING && isFailing) return { name, health: 'Degraded', healthMessage: 'its Pods crash' };
    return { name, health: 'Healthy', replicas: 2, readyReplicas: 2 };
  });
  const conditions = [
    { type: 'Ready', status: 'False', message: `99 of 100 clusters ready; ${DOWN}: no answer` },
    { type: isFailing ? 'Stalled' : 'Reconciling', status: 'True' },
  ];
  return {
    metadata: metadata(`app-${n}`, { namespace: `team-${Math.floor(n / 50)}` }),
    status: { observedGeneration: 1, conditions, clusters },
  };
}

/** @param {number} resources */
async function serveHub(resources) {
  /** @type {Record<string, object[]>} */
  const lists = {
    kubefedconfigs: [
      { metadata: metadata('kubefed', { annotations: { 'fedhub.io/hub': 'hub' } }), spec: { scope: 'Cluster' } },
    ],
    federatedtypeconfigs: [typeConfig('Namespace', 'Cluster', ''), typeConfig('Deployment', 'Namespaced', 'apps')],
    kubefedclusters: CLUSTERS.map((name, n) => ({
      metadata: metadata(name, { labels: { region: `r${n % 4}` } }),
      status: { conditions: [{ type: 'Ready', status: name === DOWN ? 'False' : 'True' }] },
    })),
    federateddeployments: Array.from({ length: resources }, (_, n) => deployment(n)),
  };
  const server = createServer((request, response) => {
    const { pathname, searchParams } = new URL(request.url ?? '', 'http://localhost');
    if (searchParams.has('watch')) return response.flushHeaders();
    if (pathname === '/version') {
      const fields = 'buildDate compiler gitCommit gitTreeState gitVersion goVersion major minor platform';
      return response.end(JSON.stringify(Object.fromEntries(fields.split(' ').map((it) => [it, '']))));
    }
    const all = lists[pathname.split('/').at(-1) ?? ''] ?? [];
    const from = Number(searchParams.get('continue'));
    const to = from + Number(searchParams.get('limit'));
    const position = { resourceVersion: '1', continue: to < all.length ? String(to) : '' };
    response.end(JSON.stringify({ metadata: position, items: all.slice(from, to) }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return /** @type {import('node:net').AddressInfo} */ (server.address()).port;
}

/** @param {number} resources */
async function startDashboard(resources) {
  const folder = mkdtempSync(`${tmpdir()}/fedhub-size-`);
  const clusters = [{ name: 'hub', cluster: { server: `http://127.0.0.1:${await serveHub(resources)}` } }];
  const contexts = [{ name: 'hub', context: { cluster: 'hub' } }];
  writeFileSync(`${folder}/kubeconfig`, JSON.stringify({ clusters, contexts, 'current-context': 'hub' }));
  const began = performance.now();
  const { child, page } = await start(['dashboard', '--listen=127.0.0.1:0', `--kubeconfig=${folder}/kubeconfig`]);
  rmSync(folder, { recursive: true });
  while (!(await fetch(page('/readyz'))).ok) await sleep(50);
  const seconds = ((performance.now() - began) / 1000).toFixed(1);
  const memory = Math.round(Number(execFileSync('ps', ['-o', 'rss=', '-p', String(child.pid)])) / 1024);
  console.log(`${resources} resources: loaded in ${seconds} s, ${memory} MiB resident`);
  return page;
}

const dashboards = [await startDashboard(100), await startDashboard(10_000)];

/**
 * Prints a row of medians. The two sizes take turns, so that other load on the machine hits both.
 * @param {string} label
 * @param {number} rounds
 * @param {(page: (path: string) => string) => Promise<string>} action Returns a remark.
 */
async function compare(label, rounds, action) {
  const runs = dashboards.map((page) => ({ page, remark: '', times: /** @type {number[]} */ ([]) }));
  for (let round = 0; round < rounds; round += 1) {
    for (const run of runs) {
      const began = performance.now();
      run.remark = await action(run.page);
      run.times.push(performance.now() - began);
    }
  }
  const cells = runs.map(({ times, remark }) => `${times.sort((a, b) => a - b)[rounds >> 1]?.toFixed(1)} ms${remark}`);
  console.log(`| ${label} | ${cells.join(' | ')} |`);
}

console.log('| Median | 100 resources | 10,000 resources |\n|---|---|---|');
for (const request of REQUESTS) {
  await compare(`\`${request}\``, 51, async (page) => {
    const response = await fetch(page(`/api/v1/${request}`));
    if (!response.ok) throw new Error(await response.text());
    return `, ${Math.ceil((await response.arrayBuffer()).byteLength / 1024)} KiB`;
  });
}
const browser = await launchBrowser();
const tab = await browser.newPage();
for (const [name, selector] of Object.entries({ '': '.problem', matrix: '.cell' })) {
  await compare(`Opening \`/${name}\` in Chromium`, 5, async (page) => {
    await tab.goto(page(`/${name}`));
    await tab.locator(selector).first().waitFor();
    return '';
  });
  if (process.env.SCREENSHOTS)
    await tab.screenshot({ path: `${process.env.SCREENSHOTS}/large-${name || 'overview'}.png` });
}
await browser.close();
process.exit();
