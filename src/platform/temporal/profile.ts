// This module is Temporal's reader of variables and profiles. The build bundles it, and a bundled CommonJS package has
// named exports only where it is imported statically.

export { loadClientConnectConfig } from '@temporalio/envconfig';
