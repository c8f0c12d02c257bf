// All members.

import { get } from '../api.js';
import { h } from '../dom.js';
import { chips, clusterBadge, clusterLink, empty, field, filters, pager, pairs, table, tally } from '../parts.js';

/** @type {Page} */
export async function clusters(query) {
  /** @type {[Api['ClusterPage'], Api['Filters']]} */
  const [page, { clusterLabels }] = await Promise.all([
    get('/clusters', { clusterLabel: query.clusterLabel, continue: query.continue }),
    get('/filters'),
  ]);
  const rows = page.items.map((cluster) => {
    const { name, member } = cluster;
    const cells = [
      h('strong', {}, clusterLink(name)),
      [clusterBadge(cluster), member?.ready === false && h('p.muted', {}, member.message)],
      tally(cluster),
      member?.kubernetesVersion,
      member && chips([...pairs(member.labels), ...member.taints.map(taintWords)]),
    ];
    return { key: name, cells };
  });
  const none = location.search
    ? empty('No cluster matches', h('a', { href: '/clusters' }, 'Show them all.'))
    : empty(
        'No clusters',
        'There is none that you may list. To join one, name its kubeconfig context:',
        'fedhub join NAME',
      );
  const list = table(['Cluster', 'State', 'Copies', 'Version', 'Labels and taints'], rows);
  return {
    title: 'Clusters',
    content: [
      h('h1', {}, 'Clusters'),
      clusterLabels.length > 0 &&
        filters(field('Cluster label', 'clusterLabel', { hints: clusterLabels, placeholder: 'key=value' })),
      h('div.card', {}, rows.length > 0 ? list : none, pager(page, 'cluster')),
    ],
  };
}

/** @param {Api['Taint']} taint */
export function taintWords({ key, value, effect }) {
  return `${key}${value ? `=${value}` : ''}:${effect}`;
}
