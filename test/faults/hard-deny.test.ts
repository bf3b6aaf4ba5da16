import { expect, it } from 'vitest';
import { isSecretsManager } from '../../src/faults/hard-deny.js';

it('knows a secrets manager in any spelling', () => {
  const names = [
    ...['vault', 'HashiCorp Vault', 'azure-keyvault', 'AWS_Secrets_Manager', '1Password', 'one-password', 'Open Bao'],
    ...['CyberArk', 'conjur', 'Doppler', 'infisical', 'bit_warden', 'Keeper', 'ssm-parameter-store', 'key management'],
    ...['KMS', 'aws-kms', 'cloudKMSProxy', 'kms2', 'prodkms', 'K.M.S.', 'luna hsm', 'v-a-u-l-t', 'v4ult', 's3cr3ts'],
    ...['vаult', 'ＶＡＵＬＴ', 'va\u200bult', 'váult', '𝐯𝐚𝐮𝐥𝐭', 'ΚΜS', 'vauIt'],
  ];
  expect(names.filter((name) => !isSecretsManager(name))).toEqual([]);
});

it('takes no other system for one', () => {
  const names = [
    ...['proxy', 'mesh', 'haproxy', 'wireguard', 'siem', 'network-mesh', 'kafka-msk', 'slack-msg', 'keycloak'],
    ...['zookeeper', 'opa-gatekeeper', 'security-gateway', 'default', 'auth-sms', 'aws-ops', 'passwordless-login'],
  ];
  expect(names.filter(isSecretsManager)).toEqual([]);
});
