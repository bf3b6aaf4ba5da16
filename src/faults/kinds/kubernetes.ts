// This module is the `kubernetes` fault, which scales a workload down by a few replicas, and never to none.
// One patch changes the count and adds a label with the count before, so the cluster itself knows what to undo.
import * as z from 'zod';
import { integer, matching } from '../../platform/yaml/fields.js';
import { COMMON_KEYS, faultKind } from '../fault-kind.js';

/** A template for the places in `managedFields` of the entries that pass `test`. */
const entries = (test: string): string =>
  `{{range $at, $_ := .metadata.managedFields}}{{if ${test}}}{{$at}} {{end}}{{end}}`;
const owns = (field: string): string => `(exists . "fieldsV1" "f:spec" "f:${field}")`;
const IS_SMITH = '(eq (print .manager) "smith-fault")';

/** The script's variables, each with the template by which kubectl reads it from the workload. */
const STATE = {
  replicas: '{{.spec.replicas}}',
  uid: '{{.metadata.uid}}',
  version: '{{.metadata.resourceVersion}}',
  has_labels: '{{if .metadata.labels}}yes{{end}}',
  label: '{{with .metadata.labels}}{{or (index . "smith-fault") ""}}{{end}}',
  claims: '{{if .spec.volumeClaimTemplates}}{{.spec.persistentVolumeClaimRetentionPolicy.whenScaled}}{{end}}',
  pods: '{{or .status.replicas 0}}',
  updated: '{{or .status.updatedReplicas 0}}',
  partition: '{{or .spec.updateStrategy.rollingUpdate.partition 0}}',
  paused: '{{if .spec.paused}}yes{{end}}',
  holders: entries(`and ${owns('replicas')} (not ${IS_SMITH})`),
  lenders: entries(owns('smith-fault')),
  our_entry: entries(IS_SMITH),
  borrowed: entries(`and ${owns('replicas')} ${IS_SMITH}`),
};

// The label reads such as smith-fault=5.4.RUN. It is on the workload and not on its template, so no pod is replaced. An
// annotation would not do: a deployment's are copied to its replica set, and stay there.
//
// Whoever changes the count takes that field from its owners. So the same patch gives each of them a field that does not
// exist, spec.smith-fault, as a receipt. Once the count is back, a second patch trades the receipts for the field.
//
// The note is the count before, the workload's uid, and a digest of the cluster's address.
const script = `
marks_the_platform=yes
ours=$(digest "$run")
managers=/metadata/managedFields

kube() { kubectl "--context=$context" "--namespace=$namespace" --request-timeout=10s "$@"; }
cluster() { digest "$(kube config view --minify -o 'jsonpath={.clusters[0].cluster.server}')"; }

# Sets the variables of the workload, to nothing if it is gone or going, and the label's parts: before, during and owner.
read_state() {
  installed kubectl || refuse 'kubectl is not installed where the fault runs.'
  found=$(kube get "$workload" --ignore-not-found -o 'go-template={{if not .metadata.deletionTimestamp}}${Object.values(STATE).join('|')}{{end}}') ||
    refuse 'The workload cannot be read. Check context, that the cluster answers, and the right to get it.'
  IFS='|' read -r ${Object.keys(STATE).join(' ')} <<END
$found
END
  IFS=.; set -- $label; unset IFS
  before=\${1-} during=\${2-} owner=\${3-}
  [ -n "$note" ] && ! marked over && [ "$owner" != "$ours" ] || return 0

  set -- $note
  [ -n "$replicas" ] ||
    refuse 'The workload is not found, so it was not scaled back. Create it again, or point context at its cluster, and restore again.'
  if [ "$uid" != "\${2-$uid}" ]; then
    [ "$(cluster)" = "$3" ] || refuse 'The context now names another cluster. Point it back, and restore again.'
    [ "$replicas" != $(($1 - remove)) ] ||
      refuse 'The workload was replaced by one with the lowered count. Scale that one yourself, and restore again.'
  elif [ -z "$owner" ] && marked changed && [ "$replicas" = $(($1 - remove)) ]; then
    # A tool that writes the whole object can drop the label and keep the count.
    before=$1 during=$replicas owner=$ours
  fi
}

step() { printf ',{"op":"%s","path":"%s"%s}' "$1" "$2" "\${3:+,$3}"; }

# Takes steps of a JSON patch. It fails, and changes nothing, if the workload has changed since this look at it.
rewrite() {
  kube patch "$workload" --type=json --field-manager=smith-fault >&2 \\
    -p "[{\\"op\\":\\"replace\\",\\"path\\":\\"/metadata/resourceVersion\\",\\"value\\":\\"$version\\"}$1]"
}

scale() {
  step replace /spec/replicas "\\"value\\":$1"
  for at in $holders; do step add "$managers/$at/fieldsV1/f:spec/f:smith-fault" '"value":{}'; done
}

add_label() {
  [ -n "$has_labels" ] || step add /metadata/labels '"value":{}'
  step add /metadata/labels/smith-fault "\\"value\\":\\"$1\\""
}

# If somebody else has set the count since, the field is theirs, and the receipts are void.
withdraw() {
  [ -z "$label" ] || step remove /metadata/labels/smith-fault
  for at in $lenders; do
    step remove "$managers/$at/fieldsV1/f:spec/f:smith-fault"
    [ -z "$borrowed" ] || step add "$managers/$at/fieldsV1/f:spec/f:replicas" '"value":{}'
  done
  for at in $our_entry; do step remove "$managers/$at"; done
}

look() {
  read_state
  [ -n "$replicas" ] || refuse 'There is no such workload. Check namespace and workload.'
  [ -n "$owner" ] && [ "$replicas" = "$during" ]
}

prepare() {
  ! look || refuse 'The workload is scaled down already, by another run. Its label smith-fault starts with the count before.'
  [ "$replicas" -gt "$remove" ] || refuse 'This would leave no replica. Lower remove, or scale the workload up.'
  [ "$claims" != Delete ] ||
    refuse 'Scaling down would delete volume claims, and their data. Set persistentVolumeClaimRetentionPolicy.whenScaled to Retain.'
  [ $((updated + partition)) -ge "$pods" ] || [ "$paused$updated" = yes0 ] ||
    refuse 'A rollout is unfinished, so a pod could come back as another version. Finish the rollout, or undo it.'
  kube auth can-i patch "$workload" >/dev/null || refuse 'This user may not patch the workload. Give it the verbs get and patch.'
  kube patch "$workload" --dry-run=server --type=merge -p '{"metadata":{"labels":{"smith-fault":"trial"}}}' >/dev/null ||
    refuse 'The cluster would not admit the workload with its present count, so it could not be scaled back. Make it meet the admission policies.'
  note="$replicas $uid $(cluster)" thing=$run
}

# A controller's writes of the status make a patch fail too, so it is tried again while nothing else has changed.
change() {
  count=$replicas lowered=$((replicas - remove)) examined="$replicas $uid $claims"
  for attempt in 1 2 3 4 5; do
    rewrite "$(scale $lowered; add_label "$count.$lowered.$ours")" && { mark changed; return 0; }
    ! look && [ "$replicas $uid $claims" = "$examined" ] || return 1
  done
  return 1
}

undo() {
  for attempt in $(seq 12); do
    read_state
    if [ "$owner" = "$ours" ] && [ "$replicas" = "$during" ]; then
      rewrite "$(scale "$before")"
    elif [ "$owner" = "$ours" ] || { [ -z "$owner" ] && [ -n "$note" ] && [ -n "$lenders$our_entry" ]; }; then
      rewrite "$(withdraw)" && return
    else
      return 0
    fi
  done
  return 1
}
`;

const WORKLOAD = /^(deployments?|deploy|statefulsets?|sts)(\.apps)?\/[a-z\d]([a-z\d.-]{0,251}[a-z\d])?$/i;

export const kubernetesFault = faultKind({
  schema: z.strictObject({
    type: z.literal('kubernetes'),
    context: matching(/^\w[\w.:@/+=-]{0,252}$/, "the name of one of kubectl's contexts").describe(
      "kubectl's context. The current one is never assumed.",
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
  isHostIndependent: true,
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
