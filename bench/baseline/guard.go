package main

import (
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
)

// Drover's check of the filer's store, as worker/engines/seaweedfs/filer_guard.c has it.
const guardScript = `begin_trial() {
  rm -f /tmp/trial.sock
  "$$@" -ip=127.0.0.1 -ip.bind=127.0.0.1 -port=8887 -metricsPort=0 -master="$$DROVER_MASTER" -filerGroup="trial-$$POD_NAME" -localSocket=/tmp/trial.sock &
  trial=$$!
  until [ -S /tmp/trial.sock ]; do kill -0 $$trial 2>/dev/null || return; sleep 0.1; done
}
end_trial() { kill -9 $$trial; wait $$trial; } 2>/dev/null
ask() {
  printf '%s\n' "$$@" | weed -logtostderr=true shell -master="$$DROVER_MASTER" -filer=127.0.0.1:8887 2>&1
}
read_mark() { ask "$$@" "fs.cat /etc/drover/$$DROVER_STORE_MARK"; }
write_mark() {
  printf '\0\0\0\64\n\13/etc/drover\22\45\n\26%s\42\3\30\244\3\112\6MARKED' "$$DROVER_STORE_MARK" >/tmp/mark
  read_mark 'fs.meta.load /tmp/mark'
}
trap 'exit 143' TERM
until
  said=
  if begin_trial "$$@"; then
    if [ "$$DROVER_STORE_IS_NEW" = true ]; then said=$$(write_mark; read_mark); else said=$$(read_mark); fi
  fi
  end_trial
  case $$DROVER_STORE_IS_NEW:$$said in
  *MARKED*) true ;;
  false:*'no entry is found'*)
    echo "The store lacks /etc/drover/$$DROVER_STORE_MARK: it is empty, or another's." >&2
    exit 66 ;;
  *) echo "The store cannot be read yet. $$said" >&2; false ;;
  esac
do sleep 2; done
echo $$$$ >/tmp/filer.pid
exec "$$@"
`

func (c *DroverCluster) guardConfigMap(marked bool) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: c.meta(filer.name, filer.name), Data: map[string]string{
		"DROVER_STORE_MARK":   fmt.Sprintf("store-%016x", fingerprint([]byte(c.UID))),
		"DROVER_STORE_IS_NEW": strconv.FormatBool(!marked),
	}}
}

func (c *DroverCluster) guarded(r *role, container corev1.Container) corev1.Container {
	if r != filer {
		return container
	}
	container.Command = append([]string{"sh", "-c", guardScript, "sh"}, container.Command...)
	container.Env = append(container.Env, corev1.EnvVar{
		Name: "DROVER_MASTER", Value: fmt.Sprintf("%s:%d", c.host(master), master.port),
	})
	for _, key := range []string{"DROVER_STORE_MARK", "DROVER_STORE_IS_NEW"} {
		source := &corev1.ConfigMapKeySelector{
			LocalObjectReference: corev1.LocalObjectReference{Name: c.child(filer.name)}, Key: key,
		}
		container.Env = append(container.Env, corev1.EnvVar{Name: key, ValueFrom: &corev1.EnvVarSource{ConfigMapKeyRef: source}})
	}
	return container
}
