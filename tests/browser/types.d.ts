// The types that the pages' scripts name in their comments.

import type { Child } from '../../crates/dashboard/web/dom.js';
import type { components } from './generated/api.js';

declare global {
  /** The API's schemas, by name. */
  type Api = components['schemas'];
  /** Reads what a page shows, given the parameters in its address. */
  type Page = (query: Record<string, string>) => Promise<{ title: string; content: Child[] }>;
}
