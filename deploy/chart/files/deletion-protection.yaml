# Makes the API server enforce spec.deletionProtection. It needs no webhook, and no running Drover.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: drover-deletion-protection
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [drover.dev]
      apiVersions: ["*"]
      resources: [droverclusters]
      operations: [DELETE]
  validations:
  - expression: "!oldObject.spec.?deletionProtection.orValue(false)"
    messageExpression: >-
      oldObject.metadata.name + ' has spec.deletionProtection; set that to false first'
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: drover-deletion-protection
spec:
  policyName: drover-deletion-protection
  validationActions: [Deny]
