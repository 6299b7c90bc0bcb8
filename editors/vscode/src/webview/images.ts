import { MAX_IMAGE_MEGABYTES } from '../chat/messages';
import { errorBanner, request } from './host';

/** Attaches images that the user pastes or drops into the chat. */
export function enableImageAttachments(): void {
  document.addEventListener('paste', (event) => {
    // Prefer text when there is some: a spreadsheet copies cells as both text and an image.
    if (!event.clipboardData?.types.includes('text/plain')) attachFiles(event, event.clipboardData);
  });
  document.addEventListener('drop', (event) => {
    attachFiles(event, event.dataTransfer);
  });
  document.addEventListener('dragover', (event) => {
    if (event.dataTransfer?.types.includes('Files')) event.preventDefault();
  });
}

function attachFiles(event: Event, transfer: DataTransfer | null): void {
  for (const file of transfer?.files ?? []) {
    event.preventDefault();
    if (!file.type.startsWith('image/')) {
      errorBanner.textContent = `${file.name} is not an image. Use @ to mention a project file.`;
    } else if (file.size > MAX_IMAGE_MEGABYTES * 1e6) {
      errorBanner.textContent = `${file.name} is over ${MAX_IMAGE_MEGABYTES} MB. Attach a smaller image.`;
    } else {
      attachImage(file);
    }
  }
}

function attachImage(file: File): void {
  const reader = new FileReader();
  reader.onload = () => {
    const dataUrl = reader.result as string;
    void request('attachImage', { name: file.name, data: dataUrl.slice(dataUrl.indexOf(',') + 1) });
  };
  reader.onerror = () => (errorBanner.textContent = `${file.name} could not be read.`);
  reader.readAsDataURL(file);
}
