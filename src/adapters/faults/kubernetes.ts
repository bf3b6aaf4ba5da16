// This module is the `kubernetes` fault, which scales a workload down by a few replicas, and never to none.
// One patch changes the count and adds a label with the count before, so the cluster itself knows what to undo.
import * as z from 'zod';
import { integer, matching } from '../config/fields.js';
import { COMMON_KEYS, faultKind } from './kind.js';

// The label reads such as smith-fault=5.4.RUN. It is on the workload and not on its template, so no pod is replaced.
const script = `
marks_the_platform=yes
ours=$(digest "$run")

kube() { kubectl "--context=$context" "--namespace=$namespace" --request-timeout=10s "$@"; }

# Sets replicas, to nothing if there is no such workload, and the label's parts: before, during and owner.
read_state() {
  installed kubectl || refuse 'kubectl is not installed where the fault runs.'
  found=$(kube get "$workload" --ignore-not-found -o 'jsonpath={.spec.replicas}.{.metadata.resourceVersion}.{.metadata.labels.smith-fault}') ||
    refuse 'The workload cannot be read. Check context, that the cluster answers, and the right to get it.'
  IFS=.; set -- $found; unset IFS
  replicas=\${1-} version=\${2-} before=\${3-} during=\${4-} owner=\${5-}
  # A tool that replaces the whole object can drop the label and keep the count.
  if [ -z "$owner" ] && marked changed && ! marked over && [ "$replicas" = $((note - remove)) ]; then
    before=$note during=$replicas owner=$ours
  fi
}

# Fails, and changes nothing, if the workload has changed since this look at it.
rewrite() {
  kube patch "$workload" --type=merge >&2 \\
    -p "{\\"metadata\\":{\\"resourceVersion\\":\\"$version\\",\\"labels\\":{\\"smith-fault\\":$2}},\\"spec\\":{\\"replicas\\":$1}}"
}

look() {
  read_state
  [ -n "$replicas$note" ] || refuse 'There is no such workload. Check namespace and workload.'
  [ -n "$owner" ] && [ "$replicas" = "$during" ]
}

prepare() {
  ! look || refuse 'The workload is scaled down already, by another run. Its label smith-fault starts with the count before.'
  [ "$replicas" -gt "$remove" ] || refuse 'This would leave no replica. Lower remove, or scale the workload up.'
  kube auth can-i patch "$workload" >/dev/null || refuse 'This user may not patch the workload. Give it the verbs get and patch.'
  note=$replicas thing=$run
}

# A controller's writes of the status make a patch fail too, so it is tried again while the count is the same.
change() {
  for attempt in 1 2 3 4 5; do
    rewrite $((note - remove)) "\\"$note.$((note - remove)).$ours\\"" && { mark changed; return 0; }
    ! look && [ "$replicas" = "$note" ] || return 1
  done
  return 1
}

undo() {
  for attempt in 1 2 3 4 5; do
    read_state
    [ "$owner" = "$ours" ] || return 0
    if [ "$replicas" = "$during" ]; then replicas=$before; fi
    rewrite "$replicas" null && return
  done
  return 1
}
`;

const WORKLOAD = /^(deployments?|deploy|statefulsets?|sts)(\.apps)?\/[a-z\d]([a-z\d.-]{0,251}[a-z\d])?$/i;

export const kubernetesFault = faultKind({
  schema: z.strictObject({
    type: z.literal('kubernetes'),
    context: matching(/^\w[\w.:@/+=-]{0,252}$/, "the name of one of kubectl's contexts").describe(
      "The context of kubectl's to use. The current one is never assumed.",
    ),
    namespace: matching(/^[a-z\d][a-z\d-]{0,62}$/, 'the name of a namespace').describe("The workload's namespace."),
    workload: matching(WORKLOAD, 'deployment/NAME or statefulset/NAME').describe(
      'deployment/NAME or statefulset/NAME.',
    ),
    remove: integer({ min: 1, max: 1000 }).optional().describe('How many replicas to take away. Default: 1.'),
    ...COMMON_KEYS,
  }),
  summary: 'Scales a workload down, never to 0',
  needs: 'kubectl, and the rights to get and patch the workload',
  expiresByItself: false,
  env: ['KUBECONFIG'],
  script,
  values: ({ context, namespace, workload, remove = 1 }) => ({
    context,
    namespace,
    workload: workload.toLowerCase(),
    remove,
  }),
  mode: () => 'scale-down',
  names: ({ namespace, workload }) => ({ workload: workload.split('/').slice(1), namespace: [namespace] }),
});
